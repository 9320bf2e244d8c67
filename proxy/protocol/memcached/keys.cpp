#include "proxy/protocol/memcached/keys.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "config/values.h"
#include "proxy/protocol/memcached/syntax.h"

namespace sluice::memcached {
namespace {

constexpr std::size_t base64_size(std::size_t size) { return (size + 2) / 3 * 4; }

const unsigned char* as_octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

Bytes encode_base64(const unsigned char* octets, std::size_t size) {
  const Bytes room = Bytes::uninitialized(base64_size(size) + 1);  // OpenSSL adds a terminator
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(room.writable()), octets, static_cast<int>(size));
  return room.slice(room.view().substr(0, base64_size(size)));
}

}  // namespace

bool is_plain_key(std::string_view key) {
  constexpr auto absent = std::string_view::npos;
  return !key.empty() && key.size() <= longest_key && key.find(' ') == absent && key.find('\n') == absent &&
         key.find('\0') == absent;
}

std::optional<Bytes> decode_base64_key(std::string_view word) {
  // A server skips foreign characters, and stops after the first group that has padding anywhere in it.
  std::array<unsigned char, longest_key> digits{};
  std::size_t size = 0;
  for (const unsigned char digit : word.substr(0, longest_key)) {
    if (std::isalnum(digit) != 0 || digit == '+' || digit == '/' || digit == '=') digits[size++] = digit;
  }
  if (size == 0 || size % 4 != 0) return std::nullopt;
  const auto unpadded = static_cast<std::size_t>(std::ranges::find(digits, '=') - digits.begin());
  size = std::min(size, unpadded / 4 * 4 + 4);
  const auto padding = static_cast<std::size_t>(std::count(digits.begin(), digits.begin() + size, '='));
  if (padding > 2) return std::nullopt;
  std::ranges::replace(digits, '=', 'A');

  const Bytes key = Bytes::uninitialized(size / 4 * 3);
  EVP_DecodeBlock(reinterpret_cast<unsigned char*>(key.writable()), digits.data(), static_cast<int>(size));
  return key.slice(key.view().substr(0, key.size() - padding));
}

Bytes sibling_name(std::string_view purpose, std::string_view key) {
  Bytes readable = Bytes::join({config::reserved_prefix, purpose, ":", key});
  if (is_plain_key(readable)) return readable;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(as_octets(key), key.size(), digest.data());
  return Bytes::join({config::reserved_prefix, purpose, "#", encode_base64(digest.data(), digest.size())});
}

WireKey::WireKey(std::string_view key) : word_(key) {
  if (is_plain_key(key)) return;
  plain_ = base64_size(key.size()) > longest_key;
  respelt_ = plain_ ? sibling_name("key", key) : encode_base64(as_octets(key), key.size());
  word_ = respelt_;
}

}  // namespace sluice::memcached
