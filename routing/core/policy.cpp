#include "routing/core/policy.h"

#include "routing/core/router.h"

namespace sluice::routing {

Policy::Policy(const Site& site, std::string_view name)
    : router_(site.router),
      host_(site.router.host()),
      loop_(host_.loop),
      pool_(site.pool),
      dialect_(site.pool.dialect()),
      inner_(site.below == nullptr ? static_cast<Route&>(site.pool) : *site.below),
      listener_(site.listener),
      route_(site.route),
      below_(site.below),
      name_(name) {}

Counter& Policy::counter(std::string_view effect) const {
  return route_.stats->effect(name_, effect, host_.index);
}

std::string Policy::route_name() const { return listener_.settings->name + '\n' + route_.settings->prefix; }

bool Policy::memory_is_tight() const { return router_.plan().budget.is_tight(); }

}  // namespace sluice::routing
