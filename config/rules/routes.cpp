#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "config/route_pools.h"
#include "config/rules/rules.h"
#include "config/text.h"
#include "config/values.h"

namespace sluice::config {
namespace {

// A pool that one of a route's policies names.
struct SidePool {
  std::string_view policy;
  std::string_view key;
  std::string_view name;
};

std::vector<SidePool> side_pools(const Route& route) {
  std::vector<SidePool> pools;
  if (route.shadow) pools.push_back({"shadow", "pool", route.shadow->pool});
  if (route.warm_up) pools.push_back({"warm_up", "from", route.warm_up->from});
  if (route.failover && !route.failover->gutter.empty())
    pools.push_back({"failover", "gutter", route.failover->gutter});
  if (route.replicas) {
    for (const auto& name : route.replicas->pools) pools.push_back({"replicas", "pools", name});
  }
  return pools;
}

// The route's policies that may delete a key or turn a hit into a miss.
std::vector<std::string_view> lossy_policies(const Route& route) {
  std::vector<std::string_view> names;
  if (route.ttl) names.emplace_back("ttl");
  if (route.delete_again) names.emplace_back("delete_again");
  if (route.coalesce) names.emplace_back("coalesce");
  if (route.origin) names.emplace_back("origin");
  if (route.warm_up) names.emplace_back("warm_up");
  if (route.hot_keys) names.emplace_back("hot_keys");
  if (route.failover) names.emplace_back("failover");
  if (route.replicas) names.emplace_back("replicas");
  return names;
}

struct Clash {
  std::string_view policy;
  std::string_view other;
  std::string_view reason;
};

constexpr auto clashes = std::to_array<Clash>({
    {"replicas", "failover", "both decide where a down server's keys go"},
    {"replicas", "hot_keys", "a write that reaches only a replica would leave the copies stale"},
    {"replicas", "warm_up", "a fill would reach one pool and race the writes to the others"},
    {"hot_keys", "warm_up", "a fill from the warm pool would bypass the copies"},
});

class RouteChecker {
 public:
  RouteChecker(const Place& root, const Table& table) : root_(root), table_(table) {
    for (const auto& [name, pool] : table.pools) {
      pool_names_.emplace_back(name);
      sources_[name] = sources_of(pool);
    }
    find_served_stores();
  }

  void check(const Listener& listener, const Route& route) {
    listener_ = &listener;
    route_ = &route;
    const auto found = table_.pools.find(route.pool);
    if (found == table_.pools.end()) return refuse_missing(here().at("pool"), route.pool);
    const auto& pool = found->second;
    if (pool.protocol != listener.protocol && table_.pools.contains(listener.routes.front().pool)) {
      here().at("pool").refuse(fmt::format(
          R"(pool "{}" speaks another protocol than "{}", and a listener speaks one; give it its own listener)",
          pool.name, listener.routes.front().pool));
    }
    check_policies(pool);
    check_side_pools(pool);
  }

 private:
  [[nodiscard]] Place here() const { return place_of(root_, *listener_, *route_); }

  void refuse_missing(const Place& place, std::string_view name) const {
    place.refuse(fmt::format("there is no pool \"{}\"; {}", name, suggestion(name, pool_names_)));
  }

  void require_cache(std::string_view policy, const Pool& pool) const {
    if (pool.data == Data::cache) return;
    here().at(policy).refuse(fmt::format(
        "may delete keys or turn hits into misses; set `data: cache` on pool \"{}\" if it can lose keys",
        pool.name));
  }

  void check_policies(const Pool& pool) const {
    const auto policies = lossy_policies(*route_);
    const auto uses = [&](std::string_view policy) { return std::ranges::count(policies, policy) != 0; };
    const bool has_own_replicas = fails_over_itself(pool);
    for (const auto policy : policies) {
      if (has_own_replicas && (policy == "hot_keys" || policy == "failover")) {
        here().at(policy).refuse(
            "cannot be used on a Cluster or Sentinel pool, which places keys and fails over by itself; "
            "remove it");
      } else {
        require_cache(policy, pool);
      }
    }
    for (const auto& clash : clashes) {
      if (!uses(clash.policy) || !uses(clash.other)) continue;
      here()
          .at(clash.policy)
          .refuse(fmt::format("cannot be used with `{}`, because {}; keep one", clash.other, clash.reason));
    }
    if (const auto& replicas = route_->replicas;
        replicas && !replicas->home.empty() && update_order(*route_).front() != replicas->home) {
      here()
          .at("replicas")
          .at("home")
          .refuse("is neither the route's pool nor one of `pools`; name one of them");
    }
    if (route_->read_from == ReadFrom::replica && !has_own_replicas) {
      here().at("read_from").refuse("only a Cluster or Sentinel pool has replicas to read; remove it");
    }
    const auto& memory = table_.limits.memory;
    if (route_->near_cache && memory && route_->near_cache->size >= *memory) {
      here()
          .at("near_cache")
          .at("size")
          .refuse(fmt::format("{} leaves nothing of `limits.memory`; set a smaller size",
                              format_size(route_->near_cache->size)));
    }
  }

  void check_side_pools(const Pool& own) {
    std::vector<std::string_view> earlier{own.name};
    for (const auto& side : side_pools(*route_)) {
      const auto place = [&] { return here().at(side.policy).at(side.key); };
      const auto found = table_.pools.find(side.name);
      if (found == table_.pools.end()) {
        refuse_missing(place(), side.name);
        continue;
      }
      if (found->second.protocol != own.protocol) {
        place().refuse(fmt::format(R"(pool "{}" speaks another protocol than "{}"; use a pool of the same)",
                                   side.name, own.name));
      } else if (side.policy != "shadow" && side.name != own.name) {
        require_cache(side.policy, found->second);
      } else if (served_stores_.contains(side.name) && served_stores_.at(side.name) != &own) {
        require_cache(side.policy, *served_stores_.at(side.name));
      }
      for (const auto other : earlier) {
        const auto& shared = shared_source(side.name, other);
        if (shared.empty()) continue;
        place().refuse(
            side.name == other
                ? fmt::format("this route already uses pool \"{}\"; use a pool with servers of its own",
                              other)
                : fmt::format(
                      R"(pool "{}" shares the server {} with "{}", so each would overwrite the other's keys; give it servers of its own)",
                      side.name, shared, other));
      }
      earlier.push_back(side.name);
    }
  }

  void find_served_stores() {
    std::set<std::string_view> routed;
    for (const auto& listener : table_.listeners) {
      for (const auto& route : listener.routes) routed.insert(route.pool);
    }
    std::map<std::string_view, const Pool*> by_source;
    for (const auto& [name, pool] : table_.pools) {
      if (pool.data == Data::cache || !routed.contains(name)) continue;
      for (const auto& source : sources_.at(name)) by_source.emplace(source, &pool);
    }
    for (const auto& [name, sources] : sources_) {
      for (const auto& source : sources) {
        if (by_source.contains(source)) served_stores_.emplace(name, by_source.at(source));
      }
    }
  }

  // Empty when the pools share nothing. Remembered, because thousands of routes may name the same pair.
  const std::string& shared_source(std::string_view first, std::string_view second) {
    const auto [entry, is_new] = shared_.try_emplace({first, second});
    if (!is_new) return entry->second;
    const auto* smaller = &sources_.at(first);
    const auto* larger = &sources_.at(second);
    if (smaller->size() > larger->size()) std::swap(smaller, larger);
    const auto found =
        std::ranges::find_if(*smaller, [&](const auto& source) { return larger->contains(source); });
    if (found != smaller->end()) entry->second = *found;
    return entry->second;
  }

  const Place& root_;
  const Table& table_;
  const Listener* listener_ = nullptr;
  const Route* route_ = nullptr;
  std::vector<std::string_view> pool_names_;
  std::map<std::string_view, std::set<std::string>> sources_;
  // For a pool, a store that some route serves from the same servers. A shadow would overwrite its keys.
  std::map<std::string_view, const Pool*> served_stores_;
  std::map<std::pair<std::string_view, std::string_view>, std::string> shared_;
};

void check_redis_settings(const Place& root, const Listener& listener) {
  const auto refuse = [&](std::string_view key) {
    root.at("listeners")
        .at(listener.name)
        .at(key)
        .refuse("is for Redis, and this listener's pools speak Memcached; remove it");
  };
  if (listener.protocol == Protocol::redis) return;
  if (!listener.allow_commands.empty()) refuse("allow_commands");
  if (!listener.commands.empty()) refuse("commands");
  if (listener.transactions != Transactions::atomic) refuse("transactions");
}

}  // namespace

std::set<std::string> sources_of(const Pool& pool) {
  std::set<std::string> sources;
  for (const auto& server : pool.servers) sources.insert(canonical(server.address));
  for (const auto& seed : pool.cluster) sources.insert(canonical(seed));
  if (const auto& discover = pool.discover) {
    sources.insert(discover->srv.empty() ? canonical({discover->dns, discover->port})
                                         : lower_case(discover->srv));
  }
  if (pool.sentinel) {
    for (const auto& master : pool.sentinel->masters) {
      for (const auto& sentinel : pool.sentinel->addresses)
        sources.insert(master + " at " + canonical(sentinel));
    }
  }
  return sources;
}

void check_routes(const Place& root, const Table& table) {
  RouteChecker checker(root, table);
  for (const auto& listener : table.listeners) {
    check_redis_settings(root, listener);
    for (const auto& route : listener.routes) checker.check(listener, route);
  }
}

}  // namespace sluice::config
