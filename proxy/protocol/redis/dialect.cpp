#include "proxy/protocol/redis/dialect.h"

#include <algorithm>
#include <string>

#include "config/values.h"
#include "proxy/protocol/redis/resp.h"

namespace sluice::redis {
namespace {

using routing::Kind;

Bytes repeated_in_array(std::size_t count, std::string_view element) {
  BytesBuilder out;
  out << ArrayOf{count};
  for (; count != 0; --count) out << element;
  return out.finish();
}

// Empty for a command whose answer about an absent key is not listed here.
Bytes absent_key_reply(const Vector<std::string_view>& words, routing::Lane lane) {
  const std::string_view name = words.front();
  const bool bare = words.size() == 2;
  if (is_any_word(name, {"GET", "MGET", "HGET", "LINDEX", "ZSCORE", "DUMP", "GEODIST"}) ||
      (bare && is_any_word(name, {"SRANDMEMBER", "HRANDFIELD", "ZRANDMEMBER"})) ||
      (words.size() == 3 && is_any_word(name, {"ZRANK", "ZREVRANK", "LPOS"}))) {
    return Bytes::literal(null_value(lane));
  }
  if (is_any_word(name, {"EXISTS", "TOUCH", "STRLEN", "GETBIT", "BITCOUNT", "HEXISTS", "HLEN", "HSTRLEN",
                         "LLEN", "SCARD", "SISMEMBER", "ZCARD", "ZCOUNT", "ZLEXCOUNT", "XLEN", "PFCOUNT"})) {
    return Bytes::literal(":0\r\n");
  }
  if (is_any_word(name, {"HKEYS", "HVALS", "LRANGE", "ZRANGE", "ZRANGEBYLEX", "ZRANGEBYSCORE", "ZREVRANGE",
                         "ZREVRANGEBYLEX", "ZREVRANGEBYSCORE", "XRANGE", "XREVRANGE", "GEOSEARCH", "SORT",
                         "SORT_RO"}) ||
      (!bare && is_any_word(name, {"SRANDMEMBER", "HRANDFIELD", "ZRANDMEMBER"}))) {
    return Bytes::literal("*0\r\n");
  }
  if (is_any_word(name, {"TTL", "PTTL", "EXPIRETIME", "PEXPIRETIME"})) return Bytes::literal(":-2\r\n");
  if (is_any_word(name, {"HSCAN", "SSCAN", "ZSCAN"})) return Bytes::literal("*2\r\n$1\r\n0\r\n*0\r\n");
  if (is_any_word(name, {"GETRANGE", "SUBSTR"})) return Bytes::literal("$0\r\n\r\n");
  if (is_any_word(name, {"HMGET", "ZMSCORE", "GEOHASH"}))
    return repeated_in_array(words.size() - 2, null_value(lane));
  if (is_word(name, "GEOPOS")) return repeated_in_array(words.size() - 2, null_array(lane));
  if (is_word(name, "SMISMEMBER")) return repeated_in_array(words.size() - 2, ":0\r\n");
  if (is_word(name, "HGETALL")) return Bytes::literal(lane.resp3 ? "%0\r\n" : "*0\r\n");
  if (is_word(name, "SMEMBERS")) return Bytes::literal(lane.resp3 ? "~0\r\n" : "*0\r\n");
  if (is_word(name, "TYPE")) return Bytes::literal("+none\r\n");
  return {};
}

}  // namespace

std::string ttl_argument(Duration ttl) {
  return std::to_string(std::max<std::int64_t>(to_milliseconds(ttl), 1));
}

routing::Reply Dialect::error(std::string_view message, routing::Outcome outcome) const {
  return proxy_error(message, outcome);
}

std::optional<routing::Reply> Dialect::miss(const Request& read) const {
  Bytes bytes = absent_key_reply(arguments_of(read.bytes), read.lane);
  if (bytes.empty()) return std::nullopt;
  return Reply{routing::Outcome::miss, std::move(bytes)};
}

bool Dialect::reads_plain_value(const Request& read) const {
  Reader reader(read.bytes);
  return reader.enter() == 2 && (form_of(read) == Form::element || is_word(reader.text(), "GET"));
}

routing::Reply Dialect::acknowledgement(const Request& write) const {
  return write.kind == Kind::remove ? literal_reply(":0\r\n") : ok_reply();
}

routing::Reply Dialect::hit(const Request& /*read*/, std::string_view value) const {
  return bulk_reply(value);
}

Bytes Dialect::sibling(std::string_view purpose, std::string_view key) const {
  // The key's own hash tag, or else the whole key as one, keeps a sibling in the key's Cluster slot.
  if (key.find_first_of("{}") != std::string_view::npos) {
    return Bytes::join({config::reserved_prefix, purpose, "=", key});
  }
  return Bytes::join({config::reserved_prefix, purpose, ":{", key, "}"});
}

routing::Request Dialect::remove(const Request& subject, std::string_view name) const {
  Request request = routed_like(subject, Kind::remove, encode_command({"UNLINK", name}));
  set_form(request, Form::count);
  return request;
}

routing::Request Dialect::get(const Request& subject, std::string_view name) const {
  return routed_like(subject, Kind::read, encode_command({"GET", name}));
}

Bytes Dialect::value(const Reply& hit) const { return hit.bytes.slice(Reader(hit.bytes).text()); }

routing::Request Dialect::put(const Request& subject, std::string_view name, std::string_view value,
                              Duration ttl, routing::Condition condition) const {
  const std::string milliseconds = ttl_argument(ttl);
  if (condition == routing::Condition::always) {
    return routed_like(subject, Kind::store, encode_command({"SET", name, value, "PX", milliseconds}));
  }
  return routed_like(subject, Kind::update, encode_command({"SET", name, value, "PX", milliseconds, "NX"}));
}

routing::Request Dialect::append(const Request& subject, std::string_view name,
                                 std::string_view value) const {
  // APPEND alone would make a key that never expires.
  constexpr std::string_view script =
      "return redis.call('EXISTS', KEYS[1]) == 1 and redis.call('APPEND', KEYS[1], ARGV[1]) or 0";
  Request request = routed_like(subject, Kind::update, encode_command({"EVAL", script, "1", name, value}));
  set_form(request, Form::count);
  return request;
}

routing::Request Dialect::ask_lifetime(const Request& subject) const {
  Request request = routed_like(subject, Kind::read, encode_command({"PTTL", subject.key}));
  set_form(request, Form::lifetime);
  return request;
}

routing::Request Dialect::watch(const Request& subject) const {
  Request request = ask_lifetime(subject);
  request.lane.resp3 = request.lane.tracked = true;
  return request;
}

Duration Dialect::lifetime(const Reply& hit) const {
  constexpr std::chrono::milliseconds as_good_as_for_ever = std::chrono::years(100);
  const std::chrono::milliseconds left(Reader(hit.bytes).integer());
  return left < 0ms ? Duration::max() : std::min(left, as_good_as_for_ever);
}

routing::Request Dialect::export_key(const Request& subject) const {
  Request request = routed_like(
      subject, Kind::read,
      Bytes::join({encode_command({"DUMP", subject.key}), encode_command({"PTTL", subject.key})}));
  request.replies = 2;
  set_form(request, Form::dump);
  return request;
}

Duration Dialect::exported_lifetime(const Reply& hit) const {
  Reader reader(hit.bytes);
  reader.value();
  // The key may have expired between the two commands.
  if (reader.type() != ':' || reader.rest().starts_with(":-2")) return Duration::zero();
  return lifetime({hit.outcome, hit.bytes.slice(reader.rest())});
}

routing::Request Dialect::import_key(const Request& exported, std::optional<Duration> ttl,
                                     Duration /*unix_time*/) const {
  const std::string milliseconds = ttl ? ttl_argument(*ttl) : "0";
  Request request = routed_like(
      exported, Kind::update,
      encode_command({"RESTORE", exported.key, milliseconds, Reader(exported.reply.bytes).text()}));
  set_form(request, Form::restore);
  return request;
}

}  // namespace sluice::redis
