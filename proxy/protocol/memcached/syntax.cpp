#include "proxy/protocol/memcached/syntax.h"

#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <string>

namespace sluice::memcached {

std::optional<std::uint64_t> loose_number(std::string_view word, bool is_signed) {
  const std::string text(word);
  char* end = nullptr;
  errno = 0;
  const std::uint64_t number = is_signed ? static_cast<std::uint64_t>(std::strtoll(text.c_str(), &end, 10))
                                         : std::strtoull(text.c_str(), &end, 10);
  if (errno == ERANGE || end == text.c_str()) return std::nullopt;
  if (*end != '\0' && std::isspace(static_cast<unsigned char>(*end)) == 0) return std::nullopt;
  const bool negative = static_cast<std::int64_t>(number) < 0 && text.find('-') != std::string::npos;
  if (negative && !is_signed) return std::nullopt;
  return number;
}

Item parse_item(std::string_view hit) {
  const std::string_view line = first_line(hit);
  Item item;
  if (const std::size_t framing = line.size() + 2 * line_end.size(); hit.size() >= framing) {
    item.value = hit.substr(line.size() + line_end.size(), hit.size() - framing);
  }
  std::string_view flags;
  std::string_view token;
  if (line.starts_with(value_prefix)) {
    const ValueHeader header = parse_value_header(hit).value_or(ValueHeader{});
    flags = header.flags;
    token = header.token;
  } else {
    Words words(line);
    for (auto word = words.next(); !word.empty(); word = words.next()) {
      if (word.front() == 'f') flags = word.substr(1);
      if (word.front() == 'c') token = word.substr(1);
    }
  }
  item.flags = exact_number<std::uint32_t>(flags).value_or(0);
  item.token = exact_number<std::uint64_t>(token).value_or(0);
  return item;
}

routing::Reply proxy_error(std::string_view message, routing::Outcome outcome) {
  constexpr std::string_view opening = "SERVER_ERROR sluice: ";
  Bytes line = Bytes::join({opening, message, line_end});
  // A message may quote a key or a server, and a line break in it would read as a second reply.
  char* text = line.writable() + opening.size();
  std::replace_if(text, text + message.size(), [](unsigned char byte) { return byte < ' '; }, '?');
  return {outcome, std::move(line)};
}

}  // namespace sluice::memcached
