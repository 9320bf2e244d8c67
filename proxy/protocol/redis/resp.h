// Writing RESP, and reading RESP that is known to be whole and well formed.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "proxy/protocol/redis/command_table.h"
#include "routing/core/request.h"

namespace sluice::redis {

// How a request's reply is to be understood; kept in Request::form.
enum class Form : std::uint8_t {
  plain,
  count,            // zero means a miss
  lifetime,         // -2 means a miss
  dump,             // a DUMP and a PTTL, with both their replies
  restore,          // BUSYKEY means a miss
  element,          // an MGET of one key, whose reply is the element alone so that many can be merged
  subscription,     // answered by a push
  lua,              // this and the rest run Lua; see script_markers.h
  script,           // it may have written, whatever its error says
  enclosed_script,  // a script alone in a transaction
};

inline Form form_of(const routing::Request& request) { return static_cast<Form>(request.form); }
inline void set_form(routing::Request& request, Form form) { request.form = static_cast<std::uint8_t>(form); }

// Strictly as Redis reads numbers: no plus sign, no leading zero, no spaces.
std::optional<std::int64_t> to_integer(std::string_view text);
// The pieces between the separators, empty ones too.
std::vector<std::string_view> pieces_of(std::string_view text, char separator);

struct Bulk {
  std::string_view text;
};
inline BytesBuilder& operator<<(BytesBuilder& out, Bulk bulk) {
  return out << '$' << bulk.text.size() << "\r\n" << bulk.text << "\r\n";
}

struct ArrayOf {
  std::size_t count;
};
inline BytesBuilder& operator<<(BytesBuilder& out, ArrayOf array) {
  return out << '*' << array.count << "\r\n";
}

BytesBuilder& add_strings(BytesBuilder& out, const auto& strings) {
  out << ArrayOf{strings.size()};
  for (const auto text : strings) out << Bulk{text};
  return out;
}

// A flat array in RESP2.
struct MapOf {
  std::size_t count;
  routing::Lane lane;
};
inline BytesBuilder& operator<<(BytesBuilder& out, MapOf map) {
  return map.lane.resp3 ? out << '%' << map.count << "\r\n" : out << ArrayOf{2 * map.count};
}

struct Integer {
  std::int64_t value;
};
inline BytesBuilder& operator<<(BytesBuilder& out, Integer integer) {
  return out << ':' << integer.value << "\r\n";
}

inline std::string_view null_value(routing::Lane lane) { return lane.resp3 ? "_\r\n" : "$-1\r\n"; }
inline std::string_view null_array(routing::Lane lane) { return lane.resp3 ? "_\r\n" : "*-1\r\n"; }

Bytes encode_command(std::span<const std::string_view> words);
inline Bytes encode_command(std::initializer_list<std::string_view> words) {
  return encode_command(std::span(words.begin(), words.size()));
}

inline routing::Reply literal_reply(std::string_view text) {
  return {routing::Outcome::hit, Bytes::literal(text)};
}
inline routing::Reply ok_reply() { return literal_reply("+OK\r\n"); }
inline routing::Reply built_reply(BytesBuilder& out) { return {routing::Outcome::hit, out.finish()}; }
routing::Reply integer_reply(std::int64_t value);
routing::Reply bulk_reply(std::string_view text);
// Text for people: verbatim in RESP3.
routing::Reply text_reply(std::string_view text, routing::Lane lane);
// `text` starts with the error's code. Line breaks in it become spaces.
routing::Reply error_reply(std::string_view text, routing::Outcome outcome = routing::Outcome::error);
// The proxy's own, as against one that a server would give.
routing::Reply proxy_error(std::string_view message, routing::Outcome outcome = routing::Outcome::error);

// Takes values off the front of whole RESP. On a value of another type than expected it returns nothing
// useful, but never reads out of bounds.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] char type() const { return rest_.empty() ? '\0' : rest_.front(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  // The whole of the next value, nested ones included.
  std::string_view value();
  // Enters an aggregate, and gives the number of values in it.
  std::size_t enter();
  // The content of a string or of a one-line value.
  std::string_view text();
  std::int64_t integer() { return to_integer(text()).value_or(0); }

 private:
  std::string_view line();

  std::string_view rest_;
};

// The words of the first command in `bytes`. They point into it.
Vector<std::string_view> arguments_of(std::string_view bytes);

}  // namespace sluice::redis
