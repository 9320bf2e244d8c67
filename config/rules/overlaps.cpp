// Two routes reach the same keys exactly when some prefix in the table, taken as a key, takes both. So this
// walks the prefixes in order, tracking the route that each listener would give the current one.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "config/route_pools.h"
#include "config/rules/rules.h"

namespace sluice::config {
namespace {

std::string_view disagreement(const Route& first, const Route& second) {
  if (first.failover != second.failover) return "failover";
  if (first.warm_up != second.warm_up) return "warm_up";
  if ((first.replicas || second.replicas) && update_order(first) != update_order(second)) return "replicas";
  return {};
}

class OverlapWalk {
 public:
  struct Step {
    const Listener* listener;
    const Route* route;
    const Route* displaced = nullptr;
  };

  explicit OverlapWalk(const Place& root) : root_(root) {}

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
      for (const auto pool : pools_with_values(*before)) by_pool_[pool].erase(listener);
    }
    if (route != nullptr) {
      for (const auto pool : pools_with_values(*route)) by_pool_[pool][listener] = route;
    }
    return before;
  }

  // A pool's current routes agree with each other, or were refused already, so one stands for all.
  void compare(const Step& step) {
    for (const auto pool : pools_with_values(*step.route)) {
      const auto& others = by_pool_[pool];
      if (others.empty()) continue;
      const auto [listener, route] = *others.begin();
      const auto policy = disagreement(*step.route, *route);
      if (policy.empty()) continue;
      return place_of(root_, *step.listener, *step.route)
          .at(policy)
          .refuse(fmt::format("listeners.{}.routes[{}] reaches the same keys of pool \"{}\" with a different "
                              "`{}`, so a write through one could leave an older value for the other; make "
                              "them the same",
                              listener->name, route - listener->routes.data(), pool, policy));
    }
  }

  const Place& root_;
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
  OverlapWalk walk(root);
  for (auto& [prefix, steps] : by_prefix) walk.visit(steps);
}

}  // namespace sluice::config
