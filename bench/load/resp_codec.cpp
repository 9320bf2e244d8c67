// Redis, in RESP2 and RESP3. For strings the two differ only in how a miss is spelled.
#include <fmt/format.h>

#include "bench/load/codec.h"

namespace sluice::bench {
namespace {

class RespCodec final : public Codec {
 public:
  RespCodec(const Dataset& data, Wire version)
      : Codec(data),
        null_(version == Wire::resp3 ? "_" : "$-1"),
        key_header_(fmt::format("${}\r\n", data.key_size())),
        value_header_(fmt::format("${}\r\n", data.value_size())) {}

  Expectation read(Buffer& output, std::span<const std::uint32_t> keys) const override {
    const auto count = static_cast<std::uint32_t>(keys.size());
    if (count == 1) {
      output.append("*2\r\n$3\r\nGET\r\n");
    } else {
      output.append("*", keys.size() + 1, "\r\n$4\r\nMGET\r\n");
    }
    for (const auto key : keys) append_key(output, key);
    return {.array_size = count == 1 ? 0 : count, .keys = count};
  }

  Expectation write(Buffer& output, std::uint32_t key) const override {
    output.append("*3\r\n$3\r\nSET\r\n");
    append_key(output, key);
    output.append(value_header_);
    dataset().append_value(output, key);
    output.append("\r\n");
    return {.acknowledgements = 1};
  }

  Expectation transaction(Buffer& output, std::uint32_t key) const override {
    output.append("*1\r\n$5\r\nMULTI\r\n");
    write(output, key);
    read(output, {&key, 1});
    output.append("*1\r\n$4\r\nEXEC\r\n");
    return {.acknowledgements = 4, .array_size = 2, .keys = 1};
  }

  Token take_token(std::string_view& input) const override {
    const auto line = take_line(input);
    if (!line) return {};
    if (*line == null_) return {Token::Kind::miss};
    if (line->starts_with('$') && *line != "$-1") return take_hit(input, leading_number(line->substr(1)));
    if (line->starts_with('*')) return {Token::Kind::array, line->substr(1)};
    if (*line == "+OK" || *line == "+QUEUED") return {Token::Kind::acknowledgement};
    return {Token::Kind::error, *line};
  }

 private:
  void append_key(Buffer& output, std::uint32_t key) const {
    output.append(key_header_);
    dataset().append_key(output, key);
    output.append("\r\n");
  }

  std::string_view null_;
  std::string key_header_;
  std::string value_header_;
};

}  // namespace

std::unique_ptr<Codec> make_resp_codec(const Dataset& dataset, Wire version) {
  return std::make_unique<RespCodec>(dataset, version);
}

}  // namespace sluice::bench
