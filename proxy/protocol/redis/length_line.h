// Reads the "123\r\n" that follows a RESP type byte. Both parsers spend most of their time here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace sluice::redis {

struct LengthLine {
  enum class Status : std::uint8_t { complete, incomplete, malformed };
  Status status;
  std::int64_t value = 0;
  std::size_t end = 0;  // just past the line
};

[[gnu::noinline]] inline LengthLine read_any_length_line(std::string_view bytes, std::size_t start) {
  constexpr std::size_t most_digits = 18;
  const bool negative = start < bytes.size() && bytes[start] == '-';
  const std::size_t first = start + (negative ? 1 : 0);
  std::size_t at = first;
  std::uint64_t value = 0;
  for (; at < bytes.size() && bytes[at] >= '0' && bytes[at] <= '9'; ++at) {
    value = value * 10 + static_cast<std::uint64_t>(bytes[at] - '0');
  }
  const std::size_t digits = at - first;
  if (digits > most_digits) return {LengthLine::Status::malformed};
  if (at == bytes.size()) return {LengthLine::Status::incomplete};
  if (digits == 0 || bytes[at] != '\r' || (bytes[first] == '0' && (digits > 1 || negative))) {
    return {LengthLine::Status::malformed};
  }
  if (at + 1 == bytes.size()) return {LengthLine::Status::incomplete};
  if (bytes[at + 1] != '\n') return {LengthLine::Status::malformed};
  const auto magnitude = static_cast<std::int64_t>(value);
  return {LengthLine::Status::complete, negative ? -magnitude : magnitude, at + 2};
}

[[gnu::always_inline]] inline bool is_line_end(const char* bytes) {
  return std::memcmp(bytes, "\r\n", 2) == 0;
}

// Nearly every length is short and far from the end of the input, and then needs few of those checks.
[[gnu::always_inline]] inline LengthLine read_length_line(std::string_view bytes, std::size_t start) {
  constexpr std::size_t short_digits = 4;
  if (start + short_digits + 2 <= bytes.size()) {
    const char* const digits = bytes.data() + start;
    std::int64_t value = 0;
    for (std::size_t count = 1; count <= short_digits; ++count) {
      const auto digit = static_cast<unsigned char>(digits[count - 1] - '0');
      if (digit > 9) break;
      value = value * 10 + digit;
      if (is_line_end(digits + count)) return {LengthLine::Status::complete, value, start + count + 2};
      if (value == 0) break;
    }
  }
  return read_any_length_line(bytes, start);
}

// Just past the bulk string at `start`, or zero unless a whole and well-formed one is there.
[[gnu::always_inline]] inline std::size_t end_of_bulk(std::string_view bytes, std::size_t start) {
  if (start >= bytes.size() || bytes[start] != '$') return 0;
  const LengthLine length = read_length_line(bytes, start + 1);
  if (length.status != LengthLine::Status::complete || length.value < 0) return 0;
  const std::size_t end = length.end + static_cast<std::size_t>(length.value) + 2;
  return end <= bytes.size() && is_line_end(&bytes[end - 2]) ? end : 0;
}

}  // namespace sluice::redis
