#include "routing/algorithms/hashes.h"

#include <endian.h>
#include <md5.h>
#include <xxhash.h>
#include <zlib.h>

namespace sluice::routing {
namespace {

std::uint32_t md5_hash(std::string_view key) { return md5_words(key)[0]; }

// Despite the name, the originals work in 32 bits and sign-extend each byte.
std::uint32_t fnv1a_64_hash(std::string_view key) {
  std::uint32_t hash = 0x84222325;
  for (const char byte : key) {
    hash = (hash ^ static_cast<std::uint32_t>(static_cast<std::int8_t>(byte))) * 0x1b3;
  }
  return hash;
}

std::uint32_t xxh3_hash(std::string_view key) {
  return static_cast<std::uint32_t>(XXH3_64bits(key.data(), key.size()));
}

std::uint32_t crc32_hash(std::string_view key) {
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(key.data()), key.size()));
}

std::uint32_t short_crc32_hash(std::string_view key) { return (crc32_hash(key) >> 16U) & 0x7fffU; }

}  // namespace

KeyHash key_hash(config::Hash hash, config::Distribution distribution) {
  switch (hash) {
    case config::Hash::md5: return md5_hash;
    case config::Hash::fnv1a_64: return fnv1a_64_hash;
    case config::Hash::xxh3: return xxh3_hash;
    case config::Hash::crc32: break;
  }
  // Memcached clients and twemproxy keep 15 bits of the CRC. On a ring those would all fall to one server,
  // so there it stays whole, which is twemproxy's crc32a.
  return distribution == config::Distribution::modulo ? short_crc32_hash : crc32_hash;
}

std::array<std::uint32_t, 4> md5_words(std::string_view text) {
  MD5_CTX context;
  MD5Init(&context);
  MD5Update(&context, reinterpret_cast<const std::uint8_t*>(text.data()), text.size());
  std::array<std::uint32_t, 4> words{};
  MD5Final(reinterpret_cast<std::uint8_t*>(words.data()), &context);
  for (auto& word : words) word = le32toh(word);
  return words;
}

}  // namespace sluice::routing
