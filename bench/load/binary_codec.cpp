// Memcached's binary protocol.
#include <boost/endian/arithmetic.hpp>

#include "bench/load/codec.h"

namespace sluice::bench {
namespace {

enum class Opcode : std::uint8_t { get = 0x00, set = 0x01, noop = 0x0a, get_key_quietly = 0x0d };

struct BinaryHeader {
  static constexpr std::uint8_t request = 0x80;
  static constexpr std::uint8_t response = 0x81;
  static constexpr std::uint16_t not_found = 1;

  std::uint8_t magic;
  Opcode opcode;
  boost::endian::big_uint16_t key_size;
  std::uint8_t extras_size;
  std::uint8_t data_type;
  boost::endian::big_uint16_t status;
  boost::endian::big_uint32_t body_size;
  std::array<char, 12> opaque_and_cas;
};
static_assert(sizeof(BinaryHeader) == 24);

class BinaryCodec final : public Codec {
 public:
  using Codec::Codec;

  // Several keys are read as clients do it: quiet gets, then a no-op.
  Expectation read(Buffer& output, std::span<const std::uint32_t> keys) const override {
    const bool several = keys.size() > 1;
    for (const auto key : keys) {
      append_header(output, several ? Opcode::get_key_quietly : Opcode::get, dataset().key_size());
      dataset().append_key(output, key);
    }
    if (several) append_header(output, Opcode::noop, 0);
    return {.keys = static_cast<std::uint32_t>(keys.size()), .has_end = several};
  }

  Expectation write(Buffer& output, std::uint32_t key) const override {
    constexpr std::array<char, 8> flags_and_expiry{};
    append_header(output, Opcode::set, dataset().key_size(), flags_and_expiry.size(), dataset().value_size());
    output.append(std::string_view(flags_and_expiry.data(), flags_and_expiry.size()));
    dataset().append_key(output, key);
    dataset().append_value(output, key);
    return {.acknowledgements = 1};
  }

  Token take_token(std::string_view& input) const override {
    BinaryHeader header{};
    if (input.size() < sizeof header) return {};
    std::memcpy(&header, input.data(), sizeof header);
    if (header.magic != BinaryHeader::response) return {Token::Kind::error, "not a binary response"};
    if (input.size() < sizeof header + header.body_size) return {};
    const auto body = input.substr(sizeof header, header.body_size).substr(header.extras_size);
    input.remove_prefix(sizeof header + header.body_size);

    if (header.status == BinaryHeader::not_found) return {Token::Kind::miss};
    if (header.status != 0) return {Token::Kind::error, body};
    if (header.opcode == Opcode::set) return {Token::Kind::acknowledgement};
    if (header.opcode == Opcode::noop) return {Token::Kind::end};
    return {Token::Kind::hit, body.substr(header.key_size), body.substr(0, header.key_size)};
  }

 private:
  static void append_header(Buffer& output, Opcode opcode, std::size_t key_size, std::size_t extras_size = 0,
                            std::size_t value_size = 0) {
    const BinaryHeader header{.magic = BinaryHeader::request,
                              .opcode = opcode,
                              .key_size = static_cast<std::uint16_t>(key_size),
                              .extras_size = static_cast<std::uint8_t>(extras_size),
                              .body_size = static_cast<std::uint32_t>(extras_size + key_size + value_size)};
    output.append(std::string_view(reinterpret_cast<const char*>(&header), sizeof header));
  }
};

}  // namespace

std::unique_ptr<Codec> make_binary_codec(const Dataset& dataset) {
  return std::make_unique<BinaryCodec>(dataset);
}

}  // namespace sluice::bench
