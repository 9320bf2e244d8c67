#include "proxy/protocol/redis/resp.h"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <string>

#include "proxy/protocol/redis/reply_framer.h"

namespace sluice::redis {

std::optional<std::int64_t> to_integer(std::string_view text) {
  if (text.starts_with("-0") || (text.starts_with('0') && text.size() > 1)) return std::nullopt;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::vector<std::string_view> pieces_of(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (const auto piece : std::views::split(text, separator)) pieces.emplace_back(piece.begin(), piece.end());
  return pieces;
}

Bytes encode_command(std::span<const std::string_view> words) {
  constexpr std::size_t framing = 16;
  std::size_t size = framing;
  for (const auto word : words) size += word.size() + framing;
  BytesBuilder out(size);
  out << ArrayOf{words.size()};
  for (const auto word : words) out << Bulk{word};
  return out.finish();
}

routing::Reply integer_reply(std::int64_t value) {
  BytesBuilder out;
  return built_reply(out << Integer{value});
}

routing::Reply bulk_reply(std::string_view text) {
  BytesBuilder out(text.size() + 16);
  return built_reply(out << Bulk{text});
}

routing::Reply text_reply(std::string_view text, routing::Lane lane) {
  if (!lane.resp3) return bulk_reply(text);
  constexpr std::string_view format = "txt:";
  BytesBuilder out;
  return built_reply(out << '=' << format.size() + text.size() << "\r\n" << format << text << "\r\n");
}

routing::Reply error_reply(std::string_view text, routing::Outcome outcome) {
  std::string line(text);
  std::ranges::replace_if(line, [](char byte) { return byte == '\r' || byte == '\n'; }, ' ');
  return {outcome, Bytes::join({"-", line, "\r\n"})};
}

routing::Reply proxy_error(std::string_view message, routing::Outcome outcome) {
  return error_reply(std::string("ERR sluice: ").append(message), outcome);
}

std::string_view Reader::line() {
  const std::string_view whole = rest_.substr(0, rest_.find("\r\n"));
  rest_.remove_prefix(std::min(rest_.size(), whole.size() + 2));
  return whole.substr(whole.empty() ? 0 : 1);
}

std::string_view Reader::value() {
  ReplyFramer framer;
  framer.start(1);
  const bool whole = framer.scan(rest_) == ReplyFramer::Status::complete;
  const std::string_view value = rest_.substr(0, whole ? framer.scanned() : rest_.size());
  rest_.remove_prefix(value.size());
  return value;
}

std::size_t Reader::enter() {
  const char kind = type();
  if (kind != '*' && kind != '%' && kind != '~' && kind != '>') return 0;
  const auto count = static_cast<std::size_t>(std::max<std::int64_t>(to_integer(line()).value_or(0), 0));
  return kind == '%' ? 2 * count : count;
}

std::string_view Reader::text() {
  const bool has_length = type() == '$' || type() == '=' || type() == '!';
  const std::string_view head = line();
  if (!has_length) return head;
  const std::int64_t length = to_integer(head).value_or(-1);
  if (length < 0) return {};
  const std::string_view content = rest_.substr(0, static_cast<std::size_t>(length));
  rest_.remove_prefix(std::min(rest_.size(), content.size() + 2));
  return content;
}

Vector<std::string_view> arguments_of(std::string_view bytes) {
  Reader reader(bytes);
  Vector<std::string_view> words(reader.enter());
  for (auto& word : words) word = reader.text();
  return words;
}

}  // namespace sluice::redis
