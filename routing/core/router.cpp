#include "routing/core/router.h"

#include <algorithm>

namespace sluice::routing {
namespace {

void add_pool_once(std::vector<Pool*>& pools, Pool& pool) {
  if (std::ranges::find(pools, &pool) == pools.end()) pools.push_back(&pool);
}

}  // namespace

std::vector<std::shared_ptr<Server>> Host::members(const PoolPlan& pool) {
  std::vector<std::shared_ptr<Server>> servers;
  servers.reserve(pool.states.size());
  for (const auto& state : pool.states) servers.push_back(server(*pool.settings, state));
  return servers;
}

Entrance::Entrance(Router& router, const ListenerPlan& listener, const RoutePlan& plan)
    : host_(router.host()),
      plan_(plan),
      pool_(router.pool(plan.settings->pool)),
      counters_(plan.stats->workers[host_.index]),
      policies_(stack_policies({router, listener, plan, pool_, nullptr})) {
  const config::Route& route = *plan.settings;
  if (const auto home = update_order(route).front(); home != route.pool)
    fallback_pools_.push_back(&router.pool(home));
  if (route.warm_up) fallback_pools_.push_back(&router.pool(route.warm_up->from));
  for (const auto name : pools_with_values(route)) {
    for (const auto& earlier : router.earlier_pools(name)) fallback_pools_.push_back(earlier.get());
  }
}

ListenerRoutes::ListenerRoutes(Router& router, const ListenerPlan& plan) : router_(router), plan_(plan) {
  for (const RoutePlan& route : plan.routes) {
    const auto& entrance = entrances_.emplace_back(std::make_unique<Entrance>(router, plan, route));
    plain_ = plain_ && entrance->plain();
    add_pool_once(pools_, entrance->pool());
    for (Pool* pool : entrance->fallback_pools()) add_pool_once(fallback_pools_, *pool);
    for (const auto name : pools_of(*route.settings)) add_pool_once(pools_with_copies_, router.pool(name));
  }
}

std::vector<Pool*> ListenerRoutes::pools_with_copies() const {
  std::vector<Pool*> pools = pools_with_copies_;
  for (const Pool* pool : pools_with_copies_) {
    for (const auto& earlier : router_.earlier_pools(pool->plan().settings->name)) {
      if (router_.host().loop.now() < earlier->plan().until) pools.push_back(earlier.get());
    }
  }
  return pools;
}

Reply ListenerRoutes::no_route(std::string_view key) const {
  return router_.host()
      .dialect(settings().protocol)
      .refusal(key.starts_with(config::reserved_prefix)
                   ? "keys that start with " + std::string(config::reserved_prefix) + " are the proxy's own"
                   : "no route takes this key; add a route with no prefix to listener " + settings().name);
}

Router::Router(Host& host, std::shared_ptr<const Plan> plan) : host_(host), plan_(std::move(plan)) {
  const auto make_pool = [&](const PoolPlan& pool) {
    return std::make_unique<Pool>(pool, host.members(pool), host.dialect(pool.settings->protocol));
  };
  for (const auto& [name, pool] : plan_->pools) {
    pools_[name] = make_pool(pool);
    std::ranges::transform(pool.earlier, std::back_inserter(earlier_pools_[name]), make_pool);
  }
  for (const ListenerPlan& listener : plan_->listeners) {
    listeners_.push_back(std::make_unique<ListenerRoutes>(*this, listener));
  }
}

ListenerRoutes* Router::listener(const config::Address& address) const {
  const auto found = std::ranges::find_if(
      listeners_, [&](const auto& listener) { return listener->settings().listen == address; });
  return found == listeners_.end() ? nullptr : found->get();
}

}  // namespace sluice::routing
