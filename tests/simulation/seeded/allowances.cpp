#include "tests/simulation/seeded/allowances.h"

#include <algorithm>

namespace sluice::simulation {
namespace {

// The longest that each policy may hold on to a value, over all the tables of a run.
struct Holds {
  Duration near_cache{};
  Duration serve_stale{};
  Duration copies{};
  Duration gutter{};
  Duration fill{};

  void widen(const config::Route& route, Duration longest_wait, bool marks_hold) {
    const auto at_least = [](Duration& hold, Duration time) { hold = std::max(hold, time); };
    if (route.near_cache) at_least(near_cache, route.near_cache->max_staleness);
    if (route.coalesce && route.coalesce->serve_stale != 0s) {
      at_least(serve_stale, route.coalesce->serve_stale + longest_wait);
    }
    if (route.hot_keys) at_least(copies, route.hot_keys->ttl);
    if (route.failover && !route.failover->gutter.empty())
      at_least(gutter, route.failover->ttl + longest_wait);
    if (route.origin) at_least(fill, route.origin->ttl + longest_wait);
    if (route.warm_up) at_least(fill, (marks_hold ? 0s : route.warm_up->ttl.value_or(24h)) + longest_wait);
  }
};

bool drops_keys(const config::Route& route) {
  return route.ttl || route.delete_again || route.origin || route.warm_up ||
         (route.coalesce && (route.coalesce->drop_stale_fills || route.coalesce->early_refresh));
}

// Nobody can fence the fill of a proxy that has crashed, so it lands when the network lets it go.
Duration longest_unfenced_hold(const Scenario& scenario) {
  using enum Fault::Kind;
  if (!scenario.has(crash)) return 0s;
  Duration longest{};
  for (const Fault& fault : scenario.faults) {
    if (fault.kind == partition || fault.kind == outage) longest = std::max(longest, fault.lasts);
  }
  return longest;
}

}  // namespace

Allowances allowances_for(const Scenario& scenario, const std::vector<TablePointer>& tables,
                          Duration longest_wait) {
  using enum Fault::Kind;
  const bool calm = scenario.calm();
  Allowances allowances{
      .journals_survive = !tables.front()->state_dir.empty(),
      .fences = true,
      .misses = scenario.expiring_writes || scenario.resizes || scenario.has(evict) || scenario.has(restart)};
  std::vector<Holds> holds(tables.front()->listeners.size());
  const Duration unfenced_hold = longest_unfenced_hold(scenario);
  Duration fill{};
  for (const TablePointer& table : tables) {
    for (std::size_t listener = 0; listener < holds.size(); ++listener) {
      const config::Route& route = table->listeners[listener].routes.back();
      holds[listener].widen(route, longest_wait, calm && !scenario.has(evict) && !scenario.direct_writes);
      fill = std::max(fill, holds[listener].fill + (route.origin ? unfenced_hold : 0s));
      const bool goes_round = route.failover || route.replicas;
      allowances.fences = allowances.fences && goes_round;
      allowances.journals = allowances.journals || (!calm && (goes_round || route.warm_up));
      allowances.misses = allowances.misses || drops_keys(route) || (!calm && goes_round);
    }
  }
  // Copies go at once as long as their markers last and all proxies follow one table.
  const bool normal = calm && !scenario.has(evict) && !scenario.has(reload);
  for (const Holds& hold : holds) {
    const Duration always = hold.near_cache + hold.serve_stale + fill + (calm ? 0s : hold.gutter);
    // A proxy cannot stop another one's fill.
    allowances.listeners.push_back(
        {.own = hold.serve_stale + (scenario.proxies > 1 && fill != 0s ? always + hold.copies : 0s),
         .elsewhere = always + (normal ? 0s : hold.copies),
         .direct = always + hold.copies});
  }
  return allowances;
}

}  // namespace sluice::simulation
