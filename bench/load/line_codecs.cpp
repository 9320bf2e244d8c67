// Memcached's two line protocols: classic text, and meta.
#include "bench/load/codec.h"

namespace sluice::bench {
namespace {

class TextCodec final : public Codec {
 public:
  using Codec::Codec;

  Expectation read(Buffer& output, std::span<const std::uint32_t> keys) const override {
    output.append("get");
    for (const auto key : keys) {
      output.append(" ");
      dataset().append_key(output, key);
    }
    output.append("\r\n");
    return {.keys = static_cast<std::uint32_t>(keys.size()), .has_end = true};
  }

  Expectation write(Buffer& output, std::uint32_t key) const override {
    output.append("set ");
    dataset().append_key(output, key);
    output.append(" 0 0 ", dataset().value_size(), "\r\n");
    dataset().append_value(output, key);
    output.append("\r\n");
    return {.acknowledgements = 1};
  }

  Token take_token(std::string_view& input) const override {
    const auto line = take_line(input);
    if (!line) return {};
    if (*line == "END") return {Token::Kind::end};
    if (*line == "STORED") return {Token::Kind::acknowledgement};
    auto words = *line;
    if (take_word(words) == "VALUE") return take_hit(input, last_number(*line), take_word(words));
    return {Token::Kind::error, *line};
  }
};

class MetaCodec final : public Codec {
 public:
  using Codec::Codec;

  // Several keys are read as clients do it: quiet gets, then a no-op.
  Expectation read(Buffer& output, std::span<const std::uint32_t> keys) const override {
    const bool several = keys.size() > 1;
    const std::string_view flags = several ? " v k q\r\n" : " v\r\n";
    for (const auto key : keys) {
      output.append("mg ");
      dataset().append_key(output, key);
      output.append(flags);
    }
    if (several) output.append("mn\r\n");
    return {.keys = static_cast<std::uint32_t>(keys.size()), .has_end = several};
  }

  Expectation write(Buffer& output, std::uint32_t key) const override {
    output.append("ms ");
    dataset().append_key(output, key);
    output.append(" ", dataset().value_size(), "\r\n");
    dataset().append_value(output, key);
    output.append("\r\n");
    return {.acknowledgements = 1};
  }

  Token take_token(std::string_view& input) const override {
    const auto line = take_line(input);
    if (!line) return {};
    auto words = *line;
    const auto code = take_word(words);
    if (code == "VA") {
      const auto size = leading_number(take_word(words));
      return take_hit(input, size, words.starts_with('k') ? words.substr(1) : std::string_view());
    }
    if (code == "HD") return {Token::Kind::acknowledgement};
    if (code == "EN") return {Token::Kind::miss};
    if (code == "MN") return {Token::Kind::end};
    return {Token::Kind::error, *line};
  }
};

}  // namespace

std::unique_ptr<Codec> make_text_codec(const Dataset& dataset) {
  return std::make_unique<TextCodec>(dataset);
}
std::unique_ptr<Codec> make_meta_codec(const Dataset& dataset) {
  return std::make_unique<MetaCodec>(dataset);
}

}  // namespace sluice::bench
