// The route table as the operator wrote it, with defaults filled in. A loaded table is valid: every
// pool that it names exists and every combination of policies keeps the promises.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace sluice::config {

using Duration = std::chrono::milliseconds;
using namespace std::chrono_literals;

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

enum class Protocol : std::uint8_t { redis, memcached };
enum class Data : std::uint8_t { store, cache };
enum class Distribution : std::uint8_t { ketama, jump, modulo };
enum class Hash : std::uint8_t { md5, fnv1a_64, xxh3, crc32 };

// A host and port, or a Unix socket when `path` is set.
struct Address {
  std::string host;  // IPv6 without brackets
  std::uint16_t port = 0;
  std::string path;

  [[nodiscard]] bool is_unix() const { return !path.empty(); }
  // "host:port", "[::1]:port" or "unix:/path".
  [[nodiscard]] std::string text() const {
    if (is_unix()) return "unix:" + path;
    const bool needs_brackets = host.find(':') != std::string::npos;
    return (needs_brackets ? "[" + host + "]" : host) + ":" + std::to_string(port);
  }
  bool operator==(const Address&) const = default;
};

struct Auth {
  std::string user;
  std::string password;  // as written, or the content of `password_file`
  bool operator==(const Auth&) const = default;
};

// File names. On a listener `ca` demands client certificates; on a pool it replaces the system's roots.
struct Tls {
  std::string ca;
  std::string cert;
  std::string key;
  std::string server_name;  // pools only; the server's host when empty
  bool operator==(const Tls&) const = default;
};

struct Server {
  Address address;
  std::string name;
  std::uint32_t weight = 1;
  bool operator==(const Server&) const = default;
};

struct Health {
  std::uint32_t failures = 3;
  Duration probe_every = 1s;
  bool operator==(const Health&) const = default;
};

struct Discover {
  std::string dns;  // with `port`; or else `srv`
  std::uint16_t port = 0;
  std::string srv;
  std::optional<Address> nameserver;
  Duration every = 5s;
  Duration grace = 60s;  // how long a vanished member keeps its place
  bool operator==(const Discover&) const = default;
};

struct Sentinel {
  std::vector<Address> addresses;
  std::vector<std::string> masters;
  std::optional<Auth> auth;  // the sentinels' own credentials
  bool operator==(const Sentinel&) const = default;
};

struct Pool {
  std::string name;
  Protocol protocol = Protocol::redis;
  Data data = Data::store;
  // Exactly one of these four gives the members.
  std::vector<Server> servers;
  std::optional<Discover> discover;
  std::vector<Address> cluster;
  std::optional<Sentinel> sentinel;

  Distribution distribution = Distribution::ketama;
  Hash hash = Hash::md5;
  std::string hash_tag;      // two characters, or none
  std::uint32_t vnodes = 0;  // points per unit of weight; 0 follows libmemcached
  Duration timeout = 1s;
  Health health;
  Duration resize_window = 0s;
  std::optional<Auth> auth;
  std::optional<Tls> tls;
  bool operator==(const Pool&) const = default;
};

struct RateLimit {
  double per_second = 0;
  double burst = 0;  // defaults to `per_second`
  bool operator==(const RateLimit&) const = default;
};

struct Ttl {
  std::optional<Duration> fallback;  // written `default`
  std::optional<Duration> max;
  double jitter = 0;  // 0 to 1
  bool operator==(const Ttl&) const = default;
};

struct Shadow {
  std::string pool;
  double percent = 100;
  bool operator==(const Shadow&) const = default;
};

struct NearCache {
  Duration max_staleness = 1s;
  std::size_t size = 64 * mebibyte;  // for the whole proxy
  bool operator==(const NearCache&) const = default;
};

struct Coalesce {
  enum class Scope : std::uint8_t { proxy, fleet };
  Duration wait = 500ms;
  Scope scope = Scope::proxy;
  bool drop_stale_fills = false;
  bool early_refresh = false;
  Duration serve_stale = 0s;
  bool operator==(const Coalesce&) const = default;
};

struct Origin {
  std::string url;  // holds {key}
  Duration ttl = 60s;
  Duration negative_ttl = 5s;
  std::uint32_t concurrency = 64;
  Duration timeout = 2s;
  std::size_t max_size = mebibyte;
  std::string ca;
  bool operator==(const Origin&) const = default;
};

struct WarmUp {
  std::string from;
  std::optional<Duration> ttl;  // caps what is left of the warm key's own
  bool operator==(const WarmUp&) const = default;
};

struct HotKeys {
  std::uint32_t copies = 3;
  Duration ttl = 2s;
  std::vector<std::string> pin;  // keys, or prefixes that end in *
  bool operator==(const HotKeys&) const = default;
};

struct Failover {
  enum class Writes : std::uint8_t { whole, all };
  std::string gutter;  // none when empty
  Duration ttl = 10s;
  Writes writes = Writes::whole;
  bool operator==(const Failover&) const = default;
};

struct Replicas {
  std::vector<std::string> pools;  // after the route's own
  std::string home;                // where updates run; the first by name when empty
  bool operator==(const Replicas&) const = default;
};

enum class ReadFrom : std::uint8_t { primary, replica };

struct Route {
  std::string prefix;
  std::string pool;
  ReadFrom read_from = ReadFrom::primary;  // Cluster and Sentinel pools
  // The policies, outermost first.
  std::optional<RateLimit> rate_limit;
  std::optional<Ttl> ttl;
  std::optional<Shadow> shadow;
  std::optional<Duration> delete_again;
  std::optional<NearCache> near_cache;
  std::optional<Coalesce> coalesce;
  std::optional<Origin> origin;
  std::optional<WarmUp> warm_up;
  std::optional<HotKeys> hot_keys;
  std::optional<Failover> failover;
  std::optional<Replicas> replicas;
  bool operator==(const Route&) const = default;
};

// A Redis command that the built-in table lacks, such as a module's. Positions count as in COMMAND INFO.
struct DeclaredCommand {
  std::string name;  // upper case
  int first_key = 1;
  int last_key = 1;  // negative counts from the end
  int step = 1;
  bool read_only = false;
  bool operator==(const DeclaredCommand&) const = default;
};

enum class Transactions : std::uint8_t { atomic, per_shard };

struct Listener {
  std::string name;
  Address listen;
  std::optional<std::uint32_t> mode;    // of a Unix socket
  Protocol protocol = Protocol::redis;  // that of its pools
  bool allow_flush = false;
  std::vector<std::string> allow_commands;  // upper case
  std::vector<DeclaredCommand> commands;
  Transactions transactions = Transactions::atomic;
  std::optional<Auth> auth;
  std::optional<Tls> tls;
  std::vector<Route> routes;
  bool operator==(const Listener&) const = default;
};

struct Admin {
  std::optional<Address> listen;  // no admin port when unset
  bool show_keys = false;
  bool operator==(const Admin&) const = default;
};

struct Limits {
  std::optional<std::size_t> memory;        // from the cgroup when unset
  std::optional<std::size_t> request_size;  // of one request or reply; follows `memory` when unset
  std::size_t clients = 20000;
  std::size_t journal_keys = 2000000;  // per server
  Duration dead_peer = 60s;            // how long a silent or stuck peer is kept
  bool operator==(const Limits&) const = default;
};

struct Table {
  std::optional<std::uint32_t> workers;  // from the cgroup when unset
  std::string state_dir;
  Admin admin;
  Limits limits;
  Duration grace = 25s;           // shutdown.grace
  Duration slow_request = 250ms;  // log.slow_request; 0 turns that log off
  std::map<std::string, Pool, std::less<>> pools;
  std::vector<Listener> listeners;
  bool operator==(const Table&) const = default;
};

}  // namespace sluice::config
