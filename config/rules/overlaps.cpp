// Two routes reach the same keys exactly when some prefix in the table, taken as a key, takes both. So this
// walks the prefixes in order, tracking the route that each listener would give the current one.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include "config/route_pools.h"
#include "config/rules/rules.h"

namespace sluice::config {
namespace {

bool replicas_differ(const Route& first, const Route& second) {
  return (first.replicas || second.replicas) && update_order(first) != update_order(second);
}

std::string_view disagreement(const Route& first, const Route& second, std::string_view /*pool*/) {
  if (first.failover != second.failover) return "failover";
  if (first.warm_up != second.warm_up) return "warm_up";
  return replicas_differ(first, second) ? "replicas" : "";
}

// Which pools count as one, and what routes to the same keys of it must agree on.
struct Likeness {
  std::function<std::string_view(std::string_view pool)> name_of;
  std::function<std::string_view(const Route&, const Route&, std::string_view name)> disagreement;
};

// For each pool, one name among those that it is joined to by shared servers.
std::map<std::string_view, std::string_view> fleets_of(const Table& table) {
  std::map<std::string_view, std::string_view> joined;
  const auto root_of = [&](std::string_view pool) {
    while (joined[pool] != pool) pool = joined[pool] = joined[joined[pool]];
    return pool;
  };
  std::map<std::string, std::string_view> first_pools;
  for (const auto& [name, pool] : table.pools) {
    joined[name] = name;
    for (const auto& source : sources_of(pool))
      joined[root_of(name)] = root_of(first_pools.emplace(source, name).first->second);
  }
  for (auto& [name, fleet] : joined) fleet = root_of(name);
  return joined;
}

// Journals and duties follow a server under any pool's name. Replicas and warm pools do not.
Likeness by_servers(const Table& table) {
  const auto name_of = [fleets = fleets_of(table)](std::string_view pool) {
    return fleets.contains(pool) ? fleets.at(pool) : pool;
  };
  return {name_of,
          [name_of](const Route& first, const Route& second, std::string_view name) -> std::string_view {
            const auto warmed = [&](const Route& route) {
              return route.warm_up && name_of(route.warm_up->from) == name ? name_of(route.pool) : "";
            };
            if (warmed(first) != warmed(second)) return "warm_up";
            return replicas_differ(first, second) ? "replicas" : "";
          }};
}

class OverlapWalk {
 public:
  struct Step {
    const Listener* listener;
    const Route* route;
    const Route* displaced = nullptr;
  };

  OverlapWalk(const Place& root, Likeness likeness) : root_(root), likeness_(std::move(likeness)) {}

  [[nodiscard]] bool refused() const { return refused_; }

  // `steps` are all the routes with one prefix, which sorts after the last one visited.
  void visit(std::span<Step> steps) {
    const auto& prefix = steps.front().route->prefix;
    while (!entered_.empty() && !prefix.starts_with(entered_.back().route->prefix)) {
      take(entered_.back().listener, entered_.back().displaced);
      entered_.pop_back();
    }
    for (auto& step : steps) step.displaced = take(step.listener, nullptr);
    for (const auto& step : steps) {
      compare(step);
      take(step.listener, step.route);
      entered_.push_back(step);
    }
  }

 private:
  // Makes `route` the listener's current one, and returns the one before.
  const Route* take(const Listener* listener, const Route* route) {
    const auto* before = std::exchange(current_[listener], route);
    if (before != nullptr) {
      for (const auto pool : pools_with_values(*before)) by_pool_[likeness_.name_of(pool)].erase(listener);
    }
    if (route != nullptr) {
      for (const auto pool : pools_with_values(*route)) by_pool_[likeness_.name_of(pool)][listener] = route;
    }
    return before;
  }

  // A pool's current routes agree with each other, or were refused already, so one stands for all.
  void compare(const Step& step) {
    for (const auto pool : pools_with_values(*step.route)) {
      const std::string_view name = likeness_.name_of(pool);
      const auto& others = by_pool_[name];
      if (others.empty()) continue;
      const auto [listener, route] = *others.begin();
      const auto policy = likeness_.disagreement(*step.route, *route, name);
      if (policy.empty()) continue;
      refused_ = true;
      return place_of(root_, *step.listener, *step.route)
          .at(policy)
          .refuse(fmt::format("listeners.{}.routes[{}] reaches the same keys of pool \"{}\" with a different "
                              "`{}`, so a write through one could leave an older value for the other; make "
                              "them the same",
                              listener->name, route - listener->routes.data(), pool, policy));
    }
  }

  const Place& root_;
  const Likeness likeness_;
  bool refused_ = false;
  std::vector<Step> entered_;
  std::map<const Listener*, const Route*> current_;
  std::map<std::string_view, std::map<const Listener*, const Route*>> by_pool_;
};

}  // namespace

void check_overlaps(const Place& root, const Table& table) {
  std::map<std::string_view, std::vector<OverlapWalk::Step>> by_prefix;
  for (const auto& listener : table.listeners) {
    for (const auto& route : listener.routes) by_prefix[route.prefix].push_back({&listener, &route});
  }
  for (const Likeness& likeness : {Likeness{std::identity(), disagreement}, by_servers(table)}) {
    OverlapWalk walk(root, likeness);
    for (auto& [prefix, steps] : by_prefix) walk.visit(steps);
    if (walk.refused()) return;
  }
}

}  // namespace sluice::config
