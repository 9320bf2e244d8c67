#include "routing/policies/warm_sources.h"

#include <algorithm>

#include "routing/core/handovers.h"
#include "routing/policies/journaling.h"

namespace sluice::routing {
namespace {

// Pools that list one address have a Server each, but one journal.
bool same_address(const Server* left, const Server* right) {
  return left != nullptr && right != nullptr && left->state().journal == right->state().journal;
}

}  // namespace

WarmSources::WarmSources(const Site& site) : pool_(site.pool) {
  const Plan& plan = site.router.plan();
  if (has_warm_sources(*site.route.settings, plan)) add(site.router, *site.route.settings);
  for (const std::string_view other : site.route.duties.warmed_pools) {
    if (other == site.route.settings->pool) continue;
    for (const auto& listener : plan.table->listeners) {
      for (const auto& route : listener.routes) {
        if (route.pool == other && has_warm_sources(route, plan)) add(site.router, route);
      }
    }
  }
}

void WarmSources::add(const Router& router, const config::Route& route) {
  RouteSources& added = routes_.emplace_back(RouteSources{route.prefix});
  for (const std::string_view name : pools_with_values(route)) {
    const bool is_warm = route.warm_up && route.warm_up->from == name;
    (is_warm ? added.sources : added.owners).push_back(&router.pool(name));
    for (const auto& earlier : router.earlier_pools(name)) added.sources.push_back(earlier.get());
  }
  // A fill that timed out may land after a later write, unless its connection is fenced.
  for (const Pool* owner : added.owners) Journaling::prepare(*owner);
}

WarmSources::List WarmSources::of(std::string_view key) const {
  List found;
  for (const RouteSources& route : routes_) {
    const Pool& own = *route.owners.front();
    const bool applies = &own == &pool_ || (key.starts_with(route.prefix) &&
                                            same_address(own.locate(key).server, pool_.locate(key).server));
    if (!applies) continue;
    for (Pool* pool : route.sources) {
      Server* server = pool->locate(key).server;
      const auto owns = [&](const Pool* owner) { return same_address(owner->locate(key).server, server); };
      const auto outlasts = [&](const Source& known) {
        return same_address(known.server, server) && known.pool->plan().until >= pool->plan().until;
      };
      if (std::ranges::none_of(route.owners, owns) && std::ranges::none_of(found, outlasts)) {
        found.push_back({pool, server});
      }
    }
  }
  return found;
}

}  // namespace sluice::routing
