#include "tests/simulation/seeded/scenario.h"

#include <fmt/format.h>

#include <algorithm>

#include "tests/simulation/seeded/tables.h"

namespace sluice::simulation {

Scenario::Scenario(Random& random)
    : protocol(random.percent(55) ? config::Protocol::redis : config::Protocol::memcached),
      proxies(random.pick<std::size_t>({1, 1, 2, 2, 3})),
      workers(random.between(1, 3)),
      clients(random.between(2, 6)),
      write_percent(random.pick<std::size_t>({2, 15, 30, 50})),
      timeout(random.pick({30ms, 80ms})),
      length(random.pick({400ms, 1000ms, 2500ms})),
      // Proxies that disagree on where a key lives promise nothing about it.
      resizes(proxies == 1 && random.percent(35)),
      expiring_writes(random.percent(20)),
      origin(random.percent(15)),
      direct_writes(!resizes && random.percent(20)),
      // The count of memory is the process's, so it stands for a proxy's only when there is one.
      hoarder(proxies == 1 && random.percent(1)) {
  for (std::size_t count = random.between(1, 4); count != 0; --count) {
    keys.push_back(fmt::format("k{}", 10 * count + random.below(10)));
  }
  if (random.percent(15)) keys.emplace_back("apart");

  TableDrawer drawer(random, *this);
  direct_writes = direct_writes && !drawer.keeps_second_copies();
  const std::vector<std::string> hosts = drawer.hosts();
  tables.push_back(drawer.next());

  // A run with a few kinds of fault goes deeper into each than one with all of them.
  using enum Fault::Kind;
  const auto last_kind = static_cast<std::size_t>(random.percent(20) ? evict : crash);
  std::vector<Fault::Kind> kinds(random.between(1, 4));
  for (auto& kind : kinds) kind = static_cast<Fault::Kind>(random.below(last_kind + 1));
  if (resizes) kinds.insert(kinds.end(), 2, reload);
  if (std::ranges::count(kinds, crash) != 0) drawer.expect_restart();
  Duration at{};
  for (std::size_t count = random.between(1, 6); count != 0; --count) {
    // Faults often come close together.
    at = random.percent(50) ? (at + random.between(0ms, 3 * timeout)) % length : random.between(0ms, length);
    const Fault& fault = faults.emplace_back(Fault{random.among(kinds), at,
                                                   random.between(1ms, random.pick({2, 6, 12}) * timeout),
                                                   random.below(proxies), random.among(hosts)});
    if (fault.kind == reload) tables.push_back(drawer.next());
  }
  // The stand-ins of a server matter only while it is away, so it often is while the other faults strike.
  if (!calm() && random.percent(35)) {
    const Duration from = random.between(0ms, faults.front().at);
    faults.push_back(
        {random.pick({partition, outage, pause}), from, length - from, random.below(proxies), hosts[0]});
  }
  std::ranges::sort(faults, {}, &Fault::at);
}

bool Scenario::has(Fault::Kind kind) const { return std::ranges::count(faults, kind, &Fault::kind) != 0; }

bool Scenario::calm() const { return std::ranges::all_of(faults, &Fault::harmless); }

std::string Scenario::describe() const {
  std::string text = fmt::format("proxies: {}, clients: {}\n", proxies, clients);
  for (std::size_t index = 0; index < tables.size(); ++index) {
    text += fmt::format("--- table {}\n{}", index, tables[index]);
  }
  return text;
}

}  // namespace sluice::simulation
