// A route table made ready to serve: members known, rings built, shared state attached. It is made once,
// never changes, and is read by every worker and by the admin port.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "config/route_pools.h"
#include "routing/algorithms/placement.h"
#include "routing/algorithms/prefix_matcher.h"
#include "routing/core/server.h"
#include "routing/core/shared.h"

namespace sluice::routing {

// A server that Redis itself keeps in step with a member of a Cluster or Sentinel pool.
struct Replica {
  config::Address address;
  std::uint32_t member = 0;
  bool operator==(const Replica&) const = default;
};

// What has been learnt of a pool that does not list its servers.
struct Membership {
  std::vector<config::Server> members;
  std::vector<std::size_t> vanished;  // indexes of those that DNS no longer lists
  std::vector<SlotRange> slots;       // of a Cluster
  std::vector<Replica> replicas;
  bool operator==(const Membership&) const = default;
};
using Memberships = std::map<std::string, Membership, std::less<>>;

struct PoolPlan {
  const config::Pool* settings;
  Membership membership;  // empty until discovery has answered
  std::shared_ptr<const Placement> placement;
  std::vector<std::shared_ptr<ServerState>> states;          // one per member
  std::vector<std::shared_ptr<ServerState>> replica_states;  // one per replica
  // The placements that were replaced within `resize_window`, newest first. Each counts `until` a time.
  std::vector<PoolPlan> earlier;
  TimePoint until = TimePoint::max();
  std::shared_ptr<const config::Pool> placed_by;  // the settings that an earlier placement was made from
};

// What other routes to the same servers ask of a route's writes, even if it has no policy of its own.
struct WriteDuties {
  bool raise_versions = false;              // some route keeps replies in memory, or fills
  bool end_leases = false;                  // some route coalesces
  std::optional<config::HotKeys> copies;    // some route spreads hot keys; the widest settings
  bool guard_loads = false;                 // some route has an origin
  std::set<std::string_view> warmed_pools;  // those of the routes that warm up or are in a resize window
};

struct RoutePlan {
  const config::Route* settings;
  WriteDuties duties;
  std::shared_ptr<RouteStats> stats;
  // The plan that last changed where the route's writes must go. Its requests wait for older plans to drain.
  std::uint64_t handover = 0;
};

struct ListenerPlan {
  const config::Listener* settings;
  PrefixMatcher matcher;
  std::vector<RoutePlan> routes;
  std::shared_ptr<PerWorker<ListenerCounters>> counters;
};

// `limits`, with the defaults worked out.
struct Budget {
  std::size_t memory = 0;        // for the whole process
  std::size_t buffers = 0;       // the part of it that memory::in_use may reach
  std::size_t per_client = 0;    // past this a client is closed
  std::size_t request_size = 0;  // of one request or reply

  // Past this, hoarders are closed and backlogs refused, so that the rest never meet the limit.
  [[nodiscard]] bool is_tight() const { return memory::in_use() > buffers / 4 * 3; }
};

struct Plan {
  std::uint64_t generation = 0;  // counts from 1
  std::shared_ptr<const config::Table> table;
  Budget budget;
  std::map<std::string, PoolPlan, std::less<>> pools;
  std::vector<ListenerPlan> listeners;
  // Journals of servers that have left the table, kept in case they come back.
  std::vector<std::shared_ptr<Journal>> orphaned_journals;
  // From then on, the same table gives a plan with less to do: a window has ended, or a handover.
  TimePoint lighter_at = TimePoint::max();
};

// A placement whose window an earlier process left open.
struct PastPlacement {
  std::shared_ptr<const config::Pool> pool;  // its name, protocol, servers and hashing
  TimePoint until;
};

struct PlanInputs {
  std::shared_ptr<const config::Table> table;
  Memberships memberships;
  std::size_t default_memory = 0;  // for a table with no `limits.memory`
  TimePoint now;
  std::vector<PastPlacement> past;
};

// `previous` may be null. Throws when a stored journal cannot be opened.
std::shared_ptr<const Plan> make_plan(const PlanInputs& inputs, const Plan* previous, Shared& shared);

}  // namespace sluice::routing
