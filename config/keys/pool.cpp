// The keys of a pool, and the rules that need no other part of the table.
#include <fmt/format.h>

#include <unordered_set>

#include "config/keys/keys.h"
#include "config/values.h"

namespace sluice::config {
namespace {

constexpr std::int64_t most_weight = 1'000'000;
constexpr std::uint64_t most_ring_points = 4'000'000;

Type<Server> server_type() {
  auto type = mapping<Server>(
      {key("address", &Server::address, address(), "Where the server listens.").required(),
       key("name", &Server::name, some_text(),
           "Its name on the ring, so that its keys follow it to a new address."),
       key("weight", &Server::weight, integer<std::uint32_t>(1, most_weight), "Its share of the keys.")});
  auto plain = address();
  type.schema = either_schema(std::move(plain.schema), std::move(type.schema));
  type.read = [full = std::move(type.read), brief = std::move(plain.read)](const Place& place,
                                                                           Server& server) {
    if (place.node().kind == Node::Kind::mapping) return full(place, server);
    brief(place, server.address);
  };
  return type;
}

void finish_discover(const Place& place, Discover& discover) {
  require_one_of(place, {"dns", "srv"});
  if (place.has("srv")) {
    refuse_keys(place, {"port"}, "SRV records carry their own ports; remove it");
  } else if (place.has("dns") && discover.port == 0) {
    place.at("port").refuse("missing; `dns` gives only hosts, so add the servers' port");
  }
  if (discover.nameserver && (discover.nameserver->is_unix() || is_host_name(discover.nameserver->host))) {
    place.at("nameserver").refuse_value("is not numeric; write IP:PORT, such as 10.0.0.10:53");
  }
}

Type<Discover> discover_type() {
  return mapping<Discover>(
      {key("dns", &Discover::dns, host_name(), "A name whose A and AAAA records are the servers."),
       key("port", &Discover::port, integer<std::uint16_t>(1, 65535), "The servers' port, with `dns`."),
       key("srv", &Discover::srv, host_name(), "A name whose SRV records are the servers."),
       key("nameserver", &Discover::nameserver, maybe(address()),
           "The DNS server to ask, in place of the system's."),
       key("every", &Discover::every, duration(), "The time between look-ups."),
       key("grace", &Discover::grace, duration(0s), "How long a vanished server keeps its place.")},
      finish_discover);
}

void finish_sentinel(const Place& place, Sentinel& sentinel) {
  std::unordered_set<std::string_view> seen;
  for (std::size_t i = 0; i < sentinel.masters.size(); ++i) {
    if (!seen.insert(sentinel.masters[i]).second)
      place.at("masters").at(i).refuse_value("is listed twice; remove one");
  }
}

Type<Sentinel> sentinel_type() {
  return mapping<Sentinel>(
      {key("addresses", &Sentinel::addresses, list_of(address()), "The sentinels.").required(),
       key("masters", &Sentinel::masters, list_of(some_text()), "The names of the masters to shard over.")
           .required(),
       key("auth", &Sentinel::auth, auth_type(), "The sentinels' own credentials.")},
      finish_sentinel);
}

Type<Health> health_type() {
  return mapping<Health>(
      {key("failures", &Health::failures, integer<std::uint32_t>(1, 1'000'000),
           "Failures in a row that mark a server down."),
       key("probe_every", &Health::probe_every, duration(), "The time between probes of a down server.")});
}

void check_servers_differ(const Place& servers, const Pool& pool) {
  std::unordered_set<std::string> addresses;
  std::unordered_set<std::string> labels;
  for (std::size_t i = 0; i < pool.servers.size(); ++i) {
    const auto& server = pool.servers[i];
    if (!addresses.insert(canonical(server.address)).second) {
      servers.at(i).refuse(
          fmt::format("duplicate server {}; list it once, with a `weight`", server.address.text()));
    } else if (!labels.insert(ring_label(server)).second) {
      servers.at(i).refuse(
          fmt::format("duplicate server name \"{}\"; give each its own", ring_label(server)));
    }
  }
}

void check_placement_keys(const Place& place, const Pool& pool) {
  if (!pool.hash_tag.empty() && pool.hash_tag.size() != 2) {
    place.at("hash_tag").refuse_value(R"(is not two characters; write "{}", or "" for none)");
  }
  if (!pool.cluster.empty()) {
    refuse_keys(place, {"distribution", "hash", "vnodes", "resize_window"},
                "Redis Cluster places its own keys; remove it");
    if (pool.hash_tag != "{}") place.at("hash_tag").refuse("Redis Cluster always uses \"{}\"; remove it");
  } else if (pool.distribution != Distribution::ketama) {
    refuse_keys(place, {"vnodes"}, "only `distribution: ketama` has vnodes; remove it");
  }
  if (pool.sentinel) {
    refuse_keys(place, {"resize_window"},
                "a key's old master may be replaced during the window, unseen; remove it");
  }
  std::uint64_t weight = 0;
  for (const auto& server : listed_members(pool)) weight += server.weight;
  if (weight * pool.vnodes > most_ring_points) {
    place.at("vnodes").refuse(
        fmt::format("the ring would have over {} points; lower it or the weights", most_ring_points));
  }
}

void finish_pool(const Place& place, Pool& pool) {
  require_one_of(place, {"servers", "discover", "cluster", "sentinel"});
  if (pool.protocol == Protocol::redis) {
    if (!place.has("hash_tag")) pool.hash_tag = "{}";
  } else {
    if (place.has("data") && pool.data == Data::store) {
      place.at("data").refuse("Memcached evicts keys, so it is always a cache; remove it");
    }
    pool.data = Data::cache;
    refuse_keys(place, {"cluster", "sentinel"}, "needs `protocol: redis`; list Memcached under `servers`");
    if (pool.auth && pool.auth->user.empty())
      place.at("auth").refuse("Memcached needs a user name; add `user`");
  }
  if (pool.data != Data::cache) {
    constexpr std::string_view needs_cache =
        "moves keys between servers; set `data: cache` on this pool if it can lose keys";
    if (pool.discover) place.at("discover").refuse(needs_cache);
    if (pool.resize_window > 0s) place.at("resize_window").refuse(needs_cache);
  }
  if (pool.discover && !pool.discover->srv.empty() && pool.tls && pool.tls->ca.empty() &&
      pool.tls->server_name.empty()) {
    place.at("tls").refuse(
        "an SRV record chooses the name that is verified, so a forged one could lead to anyone with a public "
        "certificate; add `server_name`, or your own `ca`");
  }
  check_servers_differ(place.at("servers"), pool);
  check_placement_keys(place, pool);
}

}  // namespace

Type<Pool> pool_type() {
  return mapping<Pool>(
      {key("protocol", &Pool::protocol, one_of<Protocol>({"redis", "memcached"}),
           "What the servers speak: redis or memcached.")
           .required(),
       key("data", &Pool::data, one_of<Data>({"store", "cache"}), "Whether the proxy may drop or move keys."),
       key("servers", &Pool::servers, list_of(server_type()), "A fixed list of servers."),
       key("discover", &Pool::discover, maybe(discover_type()), "Servers from DNS."),
       key("cluster", &Pool::cluster, list_of(address()), "Seed nodes of a Redis Cluster."),
       key("sentinel", &Pool::sentinel, maybe(sentinel_type()), "Masters from Redis Sentinel."),
       key("distribution", &Pool::distribution, one_of<Distribution>({"ketama", "jump", "modulo"}),
           "How a hash picks a server."),
       key("hash", &Pool::hash, one_of<Hash>({"md5", "fnv1a_64", "xxh3", "crc32"}), "The hash of a key."),
       key("hash_tag", &Pool::hash_tag, any_text(), "Two characters that enclose the hashed part of a key."),
       key("vnodes", &Pool::vnodes, integer<std::uint32_t>(1, 10'000), "Ring points per unit of weight."),
       key("timeout", &Pool::timeout, duration(), "How long a server has to connect or to answer."),
       key("health", &Pool::health, health_type(), "When a server counts as down."),
       key("resize_window", &Pool::resize_window, duration(0s),
           "How long moved keys are still fetched from their old server."),
       key("auth", &Pool::auth, auth_type(), "Credentials to give the servers."),
       key("tls", &Pool::tls, pool_tls_type(), "TLS toward the servers.")},
      finish_pool);
}

}  // namespace sluice::config
