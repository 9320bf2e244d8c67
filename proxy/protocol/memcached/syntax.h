// The words, numbers and lines of the text protocol, read as a server reads them.
#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "proxy/pipeline/input.h"
#include "routing/core/request.h"

namespace sluice::memcached {

inline constexpr std::string_view line_end = "\r\n";
inline constexpr std::string_view end_of_values = "END\r\n";
inline constexpr std::string_view bad_format = "CLIENT_ERROR bad command line format\r\n";
inline constexpr std::string_view bad_expiry = "CLIENT_ERROR invalid exptime argument\r\n";
inline constexpr std::string_view unknown_command = "ERROR\r\n";
inline constexpr std::string_view too_large = "SERVER_ERROR object too large for cache\r\n";

inline constexpr std::size_t longest_key = 250;
// A server hangs up once it holds this much of an unfinished line, unless the line is a `get`.
inline constexpr std::size_t longest_line = 2048;
// Leaves room for a policy to rewrite an expiry time or a token.
inline constexpr std::size_t longest_forwarded_line = longest_line - 128;

// As `starts_with`, which g++ 12 makes two calls of even when `text` is a constant.
[[gnu::always_inline]] inline bool opens_with(std::string_view bytes, std::string_view text) {
  return bytes.size() >= text.size() && std::memcmp(bytes.data(), text.data(), text.size()) == 0;
}

// Only a space separates words.
class Words {
 public:
  explicit Words(std::string_view text) : rest_(text) {}

  // Empty after the last word.
  std::string_view next() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    const std::string_view word(rest_.data(), std::min(rest_.find(' '), rest_.size()));
    rest_.remove_prefix(word.size());
    return word;
  }
  std::string_view after(std::size_t skipped) {
    for (; skipped != 0; --skipped) next();
    return next();
  }
  // The next word that starts with `prefix`.
  std::string_view find(std::string_view prefix) {
    std::string_view word = next();
    while (!word.empty() && !word.starts_with(prefix)) word = next();
    return word;
  }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

// Without its ending.
inline std::string_view first_line(std::string_view message) {
  message = message.substr(0, message.find('\n'));
  if (message.ends_with('\r')) message.remove_suffix(1);
  return message;
}

// A number that every release of the server reads alike.
template <std::integral Number>
std::optional<Number> exact_number(std::string_view word) {
  Number number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  if (error != std::errc() || end != word.end()) return std::nullopt;
  return number;
}

std::optional<std::uint64_t> loose_number(std::string_view word, bool is_signed);

// A server also takes a plus sign and surrounding tabs, and cuts a long number down to size.
template <std::integral Number>
std::optional<Number> client_number(std::string_view word) {
  if (const auto number = exact_number<Number>(word)) return number;
  const auto loose = loose_number(word, std::signed_integral<Number>);
  return loose ? std::optional(static_cast<Number>(*loose)) : std::nullopt;
}

// The line that opens one item of a retrieval's answer.
struct ValueHeader {
  std::string_view key;
  std::string_view flags;
  std::string_view token;     // empty unless it was asked for
  std::size_t line_size = 0;  // with its ending
  std::size_t value_size = 0;

  [[nodiscard]] std::size_t block_size() const { return line_size + value_size + line_end.size(); }
};
inline constexpr std::string_view value_prefix = "VALUE ";

// The header that `bytes` starts with, given that `key` follows the prefix there.
[[gnu::always_inline]] inline std::optional<ValueHeader> finish_value_header(std::string_view bytes,
                                                                             std::string_view key) {
  constexpr std::size_t most_size_digits = 10;
  const char* const end = bytes.end();
  const char* at = bytes.begin() + value_prefix.size() + key.size();
  std::size_t number = 0;
  const auto digits_after_space = [&]() __attribute__((always_inline)) {
    if (at == end || *at != ' ') return std::string_view();
    const char* const first = ++at;
    for (number = 0; at != end && static_cast<unsigned char>(*at - '0') <= 9; ++at)
      number = number * 10 + static_cast<unsigned char>(*at - '0');
    return std::string_view(first, at);
  };
  ValueHeader header{.key = key, .flags = digits_after_space()};
  const std::string_view size = digits_after_space();
  header.value_size = number;
  header.token = digits_after_space();
  if (size.empty() || size.size() > most_size_digits || !opens_with({at, end}, line_end)) return std::nullopt;
  header.line_size = static_cast<std::size_t>(at - bytes.begin()) + line_end.size();
  return header;
}

// None unless `bytes` starts with a whole, well-formed header.
[[gnu::always_inline]] inline std::optional<ValueHeader> parse_value_header(std::string_view bytes) {
  if (!opens_with(bytes, value_prefix)) return std::nullopt;
  const std::string_view rest = bytes.substr(value_prefix.size());
  const std::string_view key = rest.substr(0, rest.find(' '));
  return key.find('\n') == std::string_view::npos ? finish_value_header(bytes, key) : std::nullopt;
}

// Likewise, and it must name `key`.
[[gnu::always_inline]] inline std::optional<ValueHeader> parse_value_header(std::string_view bytes,
                                                                            std::string_view key) {
  const bool names_key =
      opens_with(bytes, value_prefix) && opens_with(bytes.substr(value_prefix.size()), key);
  return names_key ? finish_value_header(bytes, key) : std::nullopt;
}

// One value that a server returned, in either syntax. What was not asked for is zero.
struct Item {
  std::string_view value;
  std::uint32_t flags = 0;
  std::uint64_t token = 0;
};
Item parse_item(std::string_view hit);

routing::Reply proxy_error(std::string_view message, routing::Outcome outcome = routing::Outcome::error);

// Drops what has arrived of the `remaining` bytes. True once they are all gone.
inline bool discard(pipeline::Input& input, std::size_t& remaining) {
  const std::size_t arrived = std::min(remaining, input.size());
  input.drop(arrived);
  remaining -= arrived;
  return remaining == 0;
}

}  // namespace sluice::memcached
