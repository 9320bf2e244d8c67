#include "routing/core/plan.h"

#include <algorithm>
#include <set>

#include "config/values.h"
#include "routing/core/handovers.h"

namespace sluice::routing {
namespace {

Budget make_budget(const config::Limits& limits, std::size_t default_memory) {
  // Code, stacks and the plan are not counted, and the allocator wastes a share of the rest.
  constexpr std::size_t uncounted = 16 * config::mebibyte;
  constexpr std::size_t largest_redis_value = 512 * config::mebibyte;
  Budget budget{.memory = limits.memory.value_or(default_memory)};
  budget.buffers = (budget.memory - std::min(uncounted, budget.memory / 2)) / 5 * 4;
  budget.request_size =
      limits.request_size.value_or(std::min(budget.buffers / 4, largest_redis_value + config::mebibyte));
  budget.per_client = std::max(budget.buffers / 2, 2 * budget.request_size);
  return budget;
}

std::shared_ptr<ServerState> obtain_state(const config::Pool& pool, const config::Address& address,
                                          Shared& shared) {
  const std::string where = config::canonical(address);
  auto journal = shared.registry.obtain<Journal>(
      where, [&] { return shared.open_journal ? shared.open_journal(where) : nullptr; });
  return shared.registry.obtain<ServerState>(pool.name + '\n' + address.text(), pool.name, address,
                                             std::move(journal), shared.workers);
}

PoolPlan plan_pool(const config::Pool& settings, const PlanInputs& inputs, const Plan* previous,
                   Shared& shared) {
  PoolPlan pool{.settings = &settings, .membership = {settings.servers}};
  if (const auto learnt = inputs.memberships.find(settings.name); learnt != inputs.memberships.end()) {
    pool.membership = learnt->second;
  }
  if (previous != nullptr) {
    const auto before = previous->pools.find(settings.name);
    if (before != previous->pools.end() && *before->second.settings == settings &&
        before->second.membership == pool.membership) {
      pool.placement = before->second.placement;
    }
  }
  if (!pool.placement)
    pool.placement = std::make_shared<Placement>(settings, pool.membership.members, pool.membership.slots);
  for (const auto& member : pool.membership.members) {
    pool.states.push_back(obtain_state(settings, member.address, shared));
  }
  for (const auto& replica : pool.membership.replicas) {
    pool.replica_states.push_back(obtain_state(settings, replica.address, shared));
  }
  if (previous != nullptr && previous->pools.contains(settings.name)) {
    keep_earlier_placements(pool, previous->pools.at(settings.name), inputs.now);
  }
  for (const auto& [past, until] : inputs.past) {
    if (past->name != settings.name || until <= inputs.now) continue;
    PoolPlan before{.settings = past.get(),
                    .membership = {past->servers},
                    .placement = std::make_shared<Placement>(*past, past->servers),
                    .until = until};
    for (const auto& member : past->servers)
      before.states.push_back(obtain_state(settings, member.address, shared));
    keep_earlier_placements(pool, before, inputs.now);
  }
  return pool;
}

void merge_duties(WriteDuties& duties, const WriteDuties& more) {
  duties.raise_versions |= more.raise_versions;
  duties.end_leases |= more.end_leases;
  duties.guard_loads |= more.guard_loads;
  duties.warmed_pools.insert(more.warmed_pools.begin(), more.warmed_pools.end());
  if (!more.copies) return;
  if (!duties.copies) duties.copies = config::HotKeys{.copies = 0, .ttl = {}};
  duties.copies->copies = std::max(duties.copies->copies, more.copies->copies);
  duties.copies->ttl = std::max(duties.copies->ttl, more.copies->ttl);
}

// Duties pass through the servers, because two pools may list the same ones.
std::map<std::string_view, WriteDuties> duties_by_pool(const Plan& plan) {
  std::map<std::string_view, WriteDuties> by_pool;
  for (const auto& listener : plan.table->listeners) {
    for (const auto& route : listener.routes) {
      WriteDuties asked{.raise_versions = route.near_cache || route.coalesce,
                        .end_leases = route.coalesce.has_value(),
                        .copies = route.hot_keys,
                        .guard_loads = route.origin.has_value()};
      if (has_warm_sources(route, plan)) asked.warmed_pools.insert(route.pool);
      merge_duties(by_pool[route.pool], asked);
      for (const auto name : pools_of(route)) merge_duties(by_pool[name], {asked.raise_versions});
      if (route.replicas) {
        for (const auto& name : route.replicas->pools)
          merge_duties(by_pool[name], {.guard_loads = asked.guard_loads});
      }
    }
  }
  std::map<const Journal*, WriteDuties> by_server;
  for (const auto& [name, pool] : plan.pools) {
    for (const auto& state : pool.states) merge_duties(by_server[state->journal.get()], by_pool[name]);
  }
  for (const auto& [name, pool] : plan.pools) {
    for (const auto& state : pool.states) merge_duties(by_pool[name], by_server[state->journal.get()]);
  }
  return by_pool;
}

void plan_listeners(Plan& plan, Shared& shared) {
  auto duties = duties_by_pool(plan);
  for (const auto& listener : plan.table->listeners) {
    std::vector<std::string> prefixes;
    std::vector<RoutePlan> routes;
    for (const auto& route : listener.routes) {
      prefixes.push_back(route.prefix);
      WriteDuties own = duties[route.pool];
      for (const auto name : pools_with_values(route)) {
        merge_duties(
            own, {.raise_versions = duties[name].raise_versions, .guard_loads = duties[name].guard_loads});
      }
      routes.push_back(
          {&route, std::move(own),
           shared.registry.obtain<RouteStats>(listener.name + '\n' + route.prefix, shared.workers)});
    }
    plan.listeners.push_back(
        {&listener, PrefixMatcher(prefixes), std::move(routes),
         shared.registry.obtain<PerWorker<ListenerCounters>>(listener.name, shared.workers)});
  }
}

void keep_orphaned_journals(Plan& plan, const Plan& previous) {
  std::set<std::shared_ptr<Journal>> orphans(previous.orphaned_journals.begin(),
                                             previous.orphaned_journals.end());
  std::erase_if(orphans, [](const auto& journal) { return journal->size() == 0; });
  // Empty ones too: requests that still follow the previous plan may yet add to them.
  for (const auto& [name, pool] : previous.pools) {
    for (const auto& state : pool.states) orphans.insert(state->journal);
    for (const PoolPlan& earlier : pool.earlier) {
      for (const auto& state : earlier.states) orphans.insert(state->journal);
    }
  }
  for (const auto& [name, pool] : plan.pools) {
    for (const auto& state : pool.states) orphans.erase(state->journal);
  }
  plan.orphaned_journals.assign(orphans.begin(), orphans.end());
}

}  // namespace

std::shared_ptr<const Plan> make_plan(const PlanInputs& inputs, const Plan* previous, Shared& shared) {
  auto plan = std::make_shared<Plan>();
  plan->generation = previous == nullptr ? 1 : previous->generation + 1;
  plan->table = inputs.table;
  plan->budget = make_budget(inputs.table->limits, inputs.default_memory);
  for (const auto& [name, pool] : inputs.table->pools) {
    plan->pools.emplace(name, plan_pool(pool, inputs, previous, shared));
  }
  plan_listeners(*plan, shared);
  plan_handovers(*plan, previous, inputs.now);
  if (previous != nullptr) keep_orphaned_journals(*plan, *previous);
  shared.registry.forget_unused();
  return plan;
}

}  // namespace sluice::routing
