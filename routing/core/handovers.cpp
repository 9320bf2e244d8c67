#include "routing/core/handovers.h"

#include <fmt/format.h>

#include <algorithm>

namespace sluice::routing {
namespace {

// All that decides where a route's writes must go. Empty when that is just the key's own server.
std::string write_layout(const RoutePlan& route, const Plan& plan) {
  const config::Route& settings = *route.settings;
  if (!settings.replicas && !route.duties.guard_loads && !has_warm_sources(settings, plan)) return {};
  std::string layout = fmt::format("{} {}", route.duties.guard_loads, settings.warm_up.has_value());
  layout += update_order(settings).front();
  for (const auto name : pools_with_values(settings)) {
    const PoolPlan& pool = plan.pools.find(name)->second;
    const std::uint64_t placement = fails_over_itself(*pool.settings) ? 0 : pool.placement->fingerprint();
    layout += fmt::format("\n{} {} {}", name, placement, pool.earlier.size());
  }
  return layout;
}

}  // namespace

void keep_earlier_placements(PoolPlan& pool, const PoolPlan& before, TimePoint now) {
  const config::Pool& settings = *pool.settings;
  if (before.settings->protocol != settings.protocol || fails_over_itself(*before.settings) ||
      fails_over_itself(settings)) {
    return;
  }
  const auto keep = [&](const PoolPlan& old) {
    const TimePoint until = std::min(old.until, now + settings.resize_window);
    if (until <= now || old.states.empty() || old.placement->fingerprint() == pool.placement->fingerprint())
      return;
    pool.earlier.push_back(
        {.settings = &settings,
         .membership = old.membership,
         .placement = old.placement,
         .states = old.states,
         .until = until,
         .placed_by = old.placed_by ? old.placed_by : std::make_shared<const config::Pool>(*old.settings)});
  };
  keep(before);
  std::ranges::for_each(before.earlier, keep);
}

bool has_warm_sources(const config::Route& route, const Plan& plan) {
  return route.warm_up || std::ranges::any_of(pools_with_values(route), [&](std::string_view name) {
           return !plan.pools.find(name)->second.earlier.empty();
         });
}

void plan_handovers(Plan& plan, const Plan* previous, TimePoint now) {
  for (const auto& [name, pool] : plan.pools) {
    for (const PoolPlan& earlier : pool.earlier) plan.lighter_at = std::min(plan.lighter_at, earlier.until);
  }
  if (previous == nullptr) return;
  // A route's statistics stay with its listener and prefix, so they identify it.
  std::map<const RouteStats*, std::pair<std::string, std::uint64_t>> before;
  bool any_layout_before = false;
  for (const ListenerPlan& listener : previous->listeners) {
    for (const RoutePlan& route : listener.routes) {
      std::string layout = write_layout(route, *previous);
      any_layout_before = any_layout_before || !layout.empty();
      before[route.stats.get()] = {std::move(layout), route.handover};
    }
  }
  for (ListenerPlan& listener : plan.listeners) {
    for (RoutePlan& route : listener.routes) {
      const std::string layout = write_layout(route, plan);
      const auto same = before.find(route.stats.get());
      const bool is_new = same == before.end();
      if (is_new ? any_layout_before || !layout.empty() : layout != same->second.first) {
        route.handover = plan.generation;
        if (layout.empty()) plan.lighter_at = now;
      } else if (!is_new) {
        route.handover = same->second.second;
      }
    }
  }
}

}  // namespace sluice::routing
