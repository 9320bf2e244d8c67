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

// A client with little under way is not the cause, and is the last to pay.
bool Policy::no_room_for(const Request& read) const {
  constexpr std::size_t modest = 64 * config::kibibyte;
  const Budget& budget = router_.plan().budget;
  if (read.caller == nullptr || read.caller->held_bytes > modest) return budget.is_tight();
  return memory::in_use() > budget.buffers / 8 * 7;
}

}  // namespace sluice::routing
