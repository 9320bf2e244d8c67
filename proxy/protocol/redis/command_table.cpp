// One row for each command of Redis 7, Redis 8 and Valkey 9, and the look-up by name. Where the
// versions disagree on an arity the row takes the loosest, and the server has the last word.
#include "proxy/protocol/redis/command_table.h"

#include <algorithm>
#include <array>

#include "proxy/protocol/redis/key_finders.h"

namespace sluice::redis {
namespace {

constexpr Command key_range(std::string_view name, std::int8_t arity, Routing routing, Effect effect,
                            std::int8_t first, std::int8_t last, std::int8_t step = 1) {
  return {.name = name,
          .arity = arity,
          .routing = routing,
          .effect = effect,
          .first_key = first,
          .last_key = last,
          .step = step};
}

constexpr Command one_key(std::string_view name, std::int8_t arity, Effect effect) {
  return key_range(name, arity, Routing::key, effect, 1, 1);
}

constexpr Command found_keys(std::string_view name, std::int8_t arity, Routing routing, Effect effect,
                             decltype(Command::find_keys) finder) {
  return {.name = name, .arity = arity, .routing = routing, .effect = effect, .find_keys = finder};
}

constexpr Command keyless(std::string_view name, std::int8_t arity, Routing routing) {
  return {.name = name, .arity = arity, .routing = routing};
}

constexpr Command refused(std::string_view name, std::int8_t arity, std::string_view reason) {
  return {.name = name, .arity = arity, .routing = Routing::refused, .refusal = reason};
}

constexpr std::string_view about_replication = "replication is set up on the servers themselves";
constexpr std::string_view waits_for_connection =
    "it counts one connection's writes, and clients share the connections to a server";
constexpr std::string_view leaves_ring = "it would move a key away from the server that owns it";
constexpr std::string_view crosses_databases = "it changes keys in a database other than the selected one";
constexpr std::string_view about_one_server = "it concerns one server; connect to that server directly";

constexpr auto command_rows = std::to_array<Command>({
    keyless("ACL", -2, Routing::admin),
    one_key("APPEND", 3, Effect::update),
    one_key("ARCOUNT", 2, Effect::cacheable_read),
    one_key("ARDEL", -3, Effect::update),
    one_key("ARDELRANGE", -4, Effect::update),
    one_key("ARGET", 3, Effect::cacheable_read),
    one_key("ARGETRANGE", 4, Effect::cacheable_read),
    one_key("ARGREP", -6, Effect::cacheable_read),
    one_key("ARINFO", -2, Effect::read),
    one_key("ARINSERT", -3, Effect::update),
    one_key("ARLASTITEMS", -3, Effect::cacheable_read),
    one_key("ARLEN", 2, Effect::cacheable_read),
    one_key("ARMGET", -3, Effect::cacheable_read),
    one_key("ARMSET", -4, Effect::update),
    one_key("ARNEXT", 2, Effect::cacheable_read),
    one_key("AROP", -5, Effect::cacheable_read),
    one_key("ARRING", -4, Effect::update),
    one_key("ARSCAN", -4, Effect::cacheable_read),
    one_key("ARSEEK", 3, Effect::update),
    one_key("ARSET", -4, Effect::update),
    refused("ASKING", 1, cluster_disabled),
    keyless("AUTH", -2, Routing::local),
    keyless("BGREWRITEAOF", 1, Routing::admin),
    keyless("BGSAVE", -1, Routing::admin),
    one_key("BITCOUNT", -2, Effect::cacheable_read),
    one_key("BITFIELD", -2, Effect::update),
    one_key("BITFIELD_RO", -2, Effect::cacheable_read),
    key_range("BITOP", -4, Routing::keys, Effect::update, 2, -1),
    one_key("BITPOS", -3, Effect::cacheable_read),
    key_range("BLMOVE", 6, Routing::blocking, Effect::update, 1, 2),
    found_keys("BLMPOP", -5, Routing::blocking, Effect::update, key_finders::counted_second),
    key_range("BLPOP", -3, Routing::blocking, Effect::update, 1, -2),
    key_range("BRPOP", -3, Routing::blocking, Effect::update, 1, -2),
    key_range("BRPOPLPUSH", 4, Routing::blocking, Effect::update, 1, 2),
    found_keys("BZMPOP", -5, Routing::blocking, Effect::update, key_finders::counted_second),
    key_range("BZPOPMAX", -3, Routing::blocking, Effect::update, 1, -2),
    key_range("BZPOPMIN", -3, Routing::blocking, Effect::update, 1, -2),
    keyless("CLIENT", -2, Routing::local),
    refused("CLUSTER", -2, cluster_disabled),
    refused("CLUSTERSCAN", -2, cluster_disabled),
    keyless("COMMAND", -1, Routing::local),
    keyless("COMMANDLOG", -2, Routing::admin),
    keyless("CONFIG", -2, Routing::local),
    key_range("COPY", -3, Routing::keys, Effect::update, 1, 2),
    keyless("DBSIZE", 1, Routing::fleet),
    keyless("DEBUG", -2, Routing::admin),
    one_key("DECR", 2, Effect::update),
    one_key("DECRBY", 3, Effect::update),
    key_range("DEL", -2, Routing::split, Effect::remove, 1, -1),
    one_key("DELEX", -2, Effect::update),
    one_key("DELIFEQ", 3, Effect::update),
    one_key("DIGEST", 2, Effect::cacheable_read),
    keyless("DISCARD", 1, Routing::transaction),
    one_key("DUMP", 2, Effect::read),
    keyless("ECHO", 2, Routing::local),
    found_keys("EVAL", -3, Routing::keys, Effect::update, key_finders::counted_second),
    found_keys("EVALSHA", -3, Routing::keys, Effect::update, key_finders::counted_second),
    found_keys("EVALSHA_RO", -3, Routing::keys, Effect::read, key_finders::counted_second),
    found_keys("EVAL_RO", -3, Routing::keys, Effect::read, key_finders::counted_second),
    keyless("EXEC", 1, Routing::transaction),
    key_range("EXISTS", -2, Routing::split, Effect::cacheable_read, 1, -1),
    one_key("EXPIRE", -3, Effect::update),
    one_key("EXPIREAT", -3, Effect::update),
    one_key("EXPIRETIME", 2, Effect::read),
    refused("FAILOVER", -1, about_replication),
    found_keys("FCALL", -3, Routing::keys, Effect::update, key_finders::counted_second),
    found_keys("FCALL_RO", -3, Routing::keys, Effect::read, key_finders::counted_second),
    keyless("FLUSHALL", -1, Routing::fleet),
    keyless("FLUSHDB", -1, Routing::fleet),
    keyless("FUNCTION", -2, Routing::fleet),
    one_key("GEOADD", -5, Effect::update),
    one_key("GEODIST", -4, Effect::cacheable_read),
    one_key("GEOHASH", -2, Effect::cacheable_read),
    one_key("GEOPOS", -2, Effect::cacheable_read),
    found_keys("GEORADIUS", -6, Routing::keys, Effect::update, key_finders::radius_search),
    found_keys("GEORADIUSBYMEMBER", -5, Routing::keys, Effect::update, key_finders::radius_search),
    one_key("GEORADIUSBYMEMBER_RO", -5, Effect::cacheable_read),
    one_key("GEORADIUS_RO", -6, Effect::cacheable_read),
    one_key("GEOSEARCH", -7, Effect::cacheable_read),
    key_range("GEOSEARCHSTORE", -8, Routing::keys, Effect::update, 1, 2),
    one_key("GET", 2, Effect::cacheable_read),
    one_key("GETBIT", 3, Effect::cacheable_read),
    one_key("GETDEL", 2, Effect::update),
    one_key("GETEX", -2, Effect::update),
    one_key("GETRANGE", 4, Effect::cacheable_read),
    one_key("GETSET", 3, Effect::update),
    one_key("HDEL", -3, Effect::update),
    keyless("HELLO", -1, Routing::local),
    one_key("HEXISTS", 3, Effect::cacheable_read),
    one_key("HEXPIRE", -6, Effect::update),
    one_key("HEXPIREAT", -6, Effect::update),
    one_key("HEXPIRETIME", -5, Effect::read),
    one_key("HGET", 3, Effect::cacheable_read),
    one_key("HGETALL", 2, Effect::cacheable_read),
    one_key("HGETDEL", -5, Effect::update),
    one_key("HGETEX", -5, Effect::update),
    one_key("HINCRBY", 4, Effect::update),
    one_key("HINCRBYFLOAT", 4, Effect::update),
    one_key("HKEYS", 2, Effect::cacheable_read),
    one_key("HLEN", 2, Effect::cacheable_read),
    one_key("HMGET", -3, Effect::cacheable_read),
    one_key("HMSET", -4, Effect::update),
    keyless("HOTKEYS", -2, Routing::admin),
    one_key("HPERSIST", -5, Effect::update),
    one_key("HPEXPIRE", -6, Effect::update),
    one_key("HPEXPIREAT", -6, Effect::update),
    one_key("HPEXPIRETIME", -5, Effect::read),
    one_key("HPTTL", -5, Effect::read),
    one_key("HRANDFIELD", -2, Effect::read),
    one_key("HSCAN", -3, Effect::read),
    one_key("HSET", -4, Effect::update),
    one_key("HSETEX", -6, Effect::update),
    one_key("HSETNX", 4, Effect::update),
    one_key("HSTRLEN", 3, Effect::cacheable_read),
    one_key("HTTL", -5, Effect::read),
    one_key("HVALS", 2, Effect::cacheable_read),
    one_key("INCR", 2, Effect::update),
    one_key("INCRBY", 3, Effect::update),
    one_key("INCRBYFLOAT", 3, Effect::update),
    one_key("INCREX", -2, Effect::update),
    keyless("INFO", -1, Routing::local),
    keyless("KEYS", 2, Routing::fleet),
    keyless("LASTSAVE", 1, Routing::admin),
    keyless("LATENCY", -2, Routing::local),
    key_range("LCS", -3, Routing::keys, Effect::read, 1, 2),
    one_key("LINDEX", 3, Effect::cacheable_read),
    one_key("LINSERT", 5, Effect::update),
    one_key("LLEN", 2, Effect::cacheable_read),
    key_range("LMOVE", 5, Routing::keys, Effect::update, 1, 2),
    found_keys("LMPOP", -4, Routing::keys, Effect::update, key_finders::counted_first),
    keyless("LOLWUT", -1, Routing::keys),
    one_key("LPOP", -2, Effect::update),
    one_key("LPOS", -3, Effect::cacheable_read),
    one_key("LPUSH", -3, Effect::update),
    one_key("LPUSHX", -3, Effect::update),
    one_key("LRANGE", 4, Effect::cacheable_read),
    one_key("LREM", 4, Effect::update),
    one_key("LSET", 4, Effect::update),
    one_key("LTRIM", 4, Effect::update),
    found_keys("MEMORY", -2, Routing::keys, Effect::read, key_finders::after_subcommand),
    key_range("MGET", -2, Routing::split, Effect::cacheable_read, 1, -1),
    refused("MIGRATE", -6, leaves_ring),
    keyless("MODULE", -2, Routing::admin),
    refused("MONITOR", 1, about_one_server),
    refused("MOVE", 3, crosses_databases),
    key_range("MSET", -3, Routing::split, Effect::store, 1, -1, 2),
    found_keys("MSETEX", -4, Routing::keys, Effect::update, key_finders::counted_pairs),
    key_range("MSETNX", -3, Routing::keys, Effect::update, 1, -1, 2),
    keyless("MULTI", 1, Routing::transaction),
    found_keys("OBJECT", -2, Routing::keys, Effect::read, key_finders::after_subcommand),
    one_key("PERSIST", 2, Effect::update),
    one_key("PEXPIRE", -3, Effect::update),
    one_key("PEXPIREAT", -3, Effect::update),
    one_key("PEXPIRETIME", 2, Effect::read),
    one_key("PFADD", -2, Effect::update),
    key_range("PFCOUNT", -2, Routing::keys, Effect::read, 1, -1),
    refused("PFDEBUG", 3, about_one_server),
    key_range("PFMERGE", -2, Routing::keys, Effect::update, 1, -1),
    keyless("PFSELFTEST", 1, Routing::admin),
    keyless("PING", -1, Routing::local),
    one_key("PSETEX", 4, Effect::store),
    keyless("PSUBSCRIBE", -2, Routing::subscribe),
    refused("PSYNC", -3, about_replication),
    one_key("PTTL", 2, Effect::read),
    keyless("PUBLISH", 3, Routing::publish),
    keyless("PUBSUB", -2, Routing::fleet),
    keyless("PUNSUBSCRIBE", -1, Routing::subscribe),
    keyless("QUIT", -1, Routing::local),
    keyless("RANDOMKEY", 1, Routing::fleet),
    keyless("READONLY", 1, Routing::local),
    keyless("READWRITE", 1, Routing::local),
    key_range("RENAME", 3, Routing::keys, Effect::update, 1, 2),
    key_range("RENAMENX", 3, Routing::keys, Effect::update, 1, 2),
    refused("REPLCONF", -1, about_replication),
    refused("REPLICAOF", 3, about_replication),
    keyless("RESET", 1, Routing::local),
    one_key("RESTORE", -4, Effect::update),
    refused("RESTORE-ASKING", -4, cluster_disabled),
    keyless("ROLE", 1, Routing::local),
    one_key("RPOP", -2, Effect::update),
    key_range("RPOPLPUSH", 3, Routing::keys, Effect::update, 1, 2),
    one_key("RPUSH", -3, Effect::update),
    one_key("RPUSHX", -3, Effect::update),
    one_key("SADD", -3, Effect::update),
    keyless("SAVE", 1, Routing::admin),
    keyless("SCAN", -2, Routing::fleet),
    one_key("SCARD", 2, Effect::cacheable_read),
    keyless("SCRIPT", -2, Routing::fleet),
    key_range("SDIFF", -2, Routing::keys, Effect::read, 1, -1),
    key_range("SDIFFSTORE", -3, Routing::keys, Effect::update, 1, -1),
    keyless("SELECT", 2, Routing::local),
    one_key("SET", -3, Effect::store),
    one_key("SETBIT", 4, Effect::update),
    one_key("SETEX", 4, Effect::store),
    one_key("SETNX", 3, Effect::update),
    one_key("SETRANGE", 4, Effect::update),
    refused("SHUTDOWN", -1, about_one_server),
    key_range("SINTER", -2, Routing::keys, Effect::read, 1, -1),
    found_keys("SINTERCARD", -3, Routing::keys, Effect::read, key_finders::counted_first),
    key_range("SINTERSTORE", -3, Routing::keys, Effect::update, 1, -1),
    one_key("SISMEMBER", 3, Effect::cacheable_read),
    refused("SLAVEOF", 3, about_replication),
    keyless("SLOWLOG", -2, Routing::local),
    one_key("SMEMBERS", 2, Effect::cacheable_read),
    one_key("SMISMEMBER", -3, Effect::cacheable_read),
    key_range("SMOVE", 4, Routing::keys, Effect::update, 1, 2),
    found_keys("SORT", -2, Routing::keys, Effect::update, key_finders::sorted),
    found_keys("SORT_RO", -2, Routing::keys, Effect::read, key_finders::sorted),
    one_key("SPOP", -2, Effect::update),
    keyless("SPUBLISH", 3, Routing::publish),
    one_key("SRANDMEMBER", -2, Effect::read),
    one_key("SREM", -3, Effect::update),
    one_key("SSCAN", -3, Effect::read),
    keyless("SSUBSCRIBE", -2, Routing::subscribe),
    one_key("STRLEN", 2, Effect::cacheable_read),
    keyless("SUBSCRIBE", -2, Routing::subscribe),
    one_key("SUBSTR", 4, Effect::cacheable_read),
    key_range("SUNION", -2, Routing::keys, Effect::read, 1, -1),
    key_range("SUNIONSTORE", -3, Routing::keys, Effect::update, 1, -1),
    keyless("SUNSUBSCRIBE", -1, Routing::subscribe),
    refused("SWAPDB", 3, crosses_databases),
    refused("SYNC", 1, about_replication),
    keyless("TIME", 1, Routing::local),
    key_range("TOUCH", -2, Routing::split, Effect::read, 1, -1),
    refused("TRIMSLOTS", -5, cluster_disabled),
    one_key("TTL", 2, Effect::read),
    one_key("TYPE", 2, Effect::cacheable_read),
    key_range("UNLINK", -2, Routing::split, Effect::remove, 1, -1),
    keyless("UNSUBSCRIBE", -1, Routing::subscribe),
    keyless("UNWATCH", 1, Routing::transaction),
    one_key("VADD", -5, Effect::update),
    one_key("VCARD", 2, Effect::cacheable_read),
    one_key("VDIM", 2, Effect::cacheable_read),
    one_key("VEMB", -3, Effect::cacheable_read),
    one_key("VGETATTR", 3, Effect::cacheable_read),
    one_key("VINFO", 2, Effect::read),
    one_key("VISMEMBER", 3, Effect::cacheable_read),
    one_key("VLINKS", -3, Effect::read),
    one_key("VRANDMEMBER", -2, Effect::read),
    one_key("VRANGE", -4, Effect::cacheable_read),
    one_key("VREM", 3, Effect::update),
    one_key("VSETATTR", 4, Effect::update),
    one_key("VSIM", -4, Effect::read),
    refused("WAIT", 3, waits_for_connection),
    refused("WAITAOF", 4, waits_for_connection),
    key_range("WATCH", -2, Routing::transaction, Effect::read, 1, -1),
    one_key("XACK", -4, Effect::update),
    one_key("XACKDEL", -6, Effect::update),
    one_key("XADD", -5, Effect::update),
    one_key("XAUTOCLAIM", -6, Effect::update),
    one_key("XCFGSET", -2, Effect::update),
    one_key("XCLAIM", -6, Effect::update),
    one_key("XDEL", -3, Effect::update),
    one_key("XDELEX", -5, Effect::update),
    found_keys("XGROUP", -2, Routing::keys, Effect::update, key_finders::after_subcommand),
    one_key("XIDMPRECORD", 5, Effect::update),
    found_keys("XINFO", -2, Routing::keys, Effect::read, key_finders::after_subcommand),
    one_key("XLEN", 2, Effect::cacheable_read),
    one_key("XNACK", -7, Effect::update),
    one_key("XPENDING", -3, Effect::read),
    one_key("XRANGE", -4, Effect::cacheable_read),
    found_keys("XREAD", -4, Routing::blocking, Effect::read, key_finders::streams),
    found_keys("XREADGROUP", -7, Routing::blocking, Effect::update, key_finders::streams),
    one_key("XREVRANGE", -4, Effect::cacheable_read),
    one_key("XSETID", -3, Effect::update),
    one_key("XTRIM", -4, Effect::update),
    one_key("ZADD", -4, Effect::update),
    one_key("ZCARD", 2, Effect::cacheable_read),
    one_key("ZCOUNT", 4, Effect::cacheable_read),
    found_keys("ZDIFF", -3, Routing::keys, Effect::read, key_finders::counted_first),
    found_keys("ZDIFFSTORE", -4, Routing::keys, Effect::update, key_finders::destination_then_counted),
    one_key("ZINCRBY", 4, Effect::update),
    found_keys("ZINTER", -3, Routing::keys, Effect::read, key_finders::counted_first),
    found_keys("ZINTERCARD", -3, Routing::keys, Effect::read, key_finders::counted_first),
    found_keys("ZINTERSTORE", -4, Routing::keys, Effect::update, key_finders::destination_then_counted),
    one_key("ZLEXCOUNT", 4, Effect::cacheable_read),
    found_keys("ZMPOP", -4, Routing::keys, Effect::update, key_finders::counted_first),
    one_key("ZMSCORE", -3, Effect::cacheable_read),
    one_key("ZPOPMAX", -2, Effect::update),
    one_key("ZPOPMIN", -2, Effect::update),
    one_key("ZRANDMEMBER", -2, Effect::read),
    one_key("ZRANGE", -4, Effect::cacheable_read),
    one_key("ZRANGEBYLEX", -4, Effect::cacheable_read),
    one_key("ZRANGEBYSCORE", -4, Effect::cacheable_read),
    key_range("ZRANGESTORE", -5, Routing::keys, Effect::update, 1, 2),
    one_key("ZRANK", -3, Effect::cacheable_read),
    one_key("ZREM", -3, Effect::update),
    one_key("ZREMRANGEBYLEX", 4, Effect::update),
    one_key("ZREMRANGEBYRANK", 4, Effect::update),
    one_key("ZREMRANGEBYSCORE", 4, Effect::update),
    one_key("ZREVRANGE", -4, Effect::cacheable_read),
    one_key("ZREVRANGEBYLEX", -4, Effect::cacheable_read),
    one_key("ZREVRANGEBYSCORE", -4, Effect::cacheable_read),
    one_key("ZREVRANK", -3, Effect::cacheable_read),
    one_key("ZSCAN", -3, Effect::read),
    one_key("ZSCORE", 3, Effect::cacheable_read),
    found_keys("ZUNION", -3, Routing::keys, Effect::read, key_finders::counted_first),
    found_keys("ZUNIONSTORE", -4, Routing::keys, Effect::update, key_finders::destination_then_counted),
});

constexpr std::size_t longest_command_name =
    std::ranges::max(command_rows, {}, [](const Command& row) { return row.name.size(); }).name.size();

// An open-addressed index, so sparse that nearly every name is found in the first slot tried.
constexpr unsigned command_slot_bits = 11;
constexpr std::size_t command_slot_count = std::size_t{1} << command_slot_bits;

constexpr std::size_t first_command_slot(std::string_view name) {
  std::uint32_t hash = 0;
  for (const char letter : name) hash = (hash * 33) + (static_cast<unsigned char>(letter) | 0x20U);
  return (hash * 0x9e3779b1U) >> (32 - command_slot_bits);
}

constexpr std::size_t next_command_slot(std::size_t slot) { return (slot + 1) % command_slot_count; }

// A slot holds a row's number plus one, or zero when it is free.
constexpr auto command_slots = [] {
  std::array<std::uint16_t, command_slot_count> slots{};
  std::uint16_t number = 0;
  for (const Command& row : command_rows) {
    std::size_t slot = first_command_slot(row.name);
    while (slots[slot] != 0) slot = next_command_slot(slot);
    slots[slot] = ++number;
  }
  return slots;
}();

}  // namespace

const Command* find_command(std::string_view name) {
  if (name.size() > longest_command_name) return nullptr;
  for (std::size_t slot = first_command_slot(name); command_slots[slot] != 0;
       slot = next_command_slot(slot)) {
    const Command& row = command_rows[command_slots[slot] - 1U];
    if (is_word(name, row.name)) return &row;
  }
  return nullptr;
}

std::span<const Command> all_commands() { return command_rows; }

Command declare_command(const config::DeclaredCommand& declared) {
  const bool has_one_key = declared.first_key == 1 && declared.last_key == 1;
  return key_range(declared.name, static_cast<std::int8_t>(-declared.first_key - 1),
                   has_one_key ? Routing::key : Routing::keys,
                   declared.read_only ? Effect::read : Effect::update,
                   static_cast<std::int8_t>(declared.first_key), static_cast<std::int8_t>(declared.last_key),
                   static_cast<std::int8_t>(declared.step));
}

}  // namespace sluice::redis
