// A plan's listeners, routes, pools and servers as flat lists, for /metrics and /status to walk.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "routing/core/snapshot.h"

namespace sluice::admin {

inline constexpr std::array<std::pair<const char*, routing::Counter routing::RouteCounters::*>, 3>
    error_causes{{{"reply", &routing::RouteCounters::errors},
                  {"unreached", &routing::RouteCounters::unreached},
                  {"unanswered", &routing::RouteCounters::unanswered}}};

struct RouteRow {
  const config::Listener* listener;
  const config::Route* settings;
  const routing::RouteStats* stats;
};

struct ServerRow {
  const routing::ServerState* state;
  std::string_view name;
  double share;  // of its pool's keys
};

// The rows point into the plan, which the snapshot keeps alive. Counters are read as the rows are written.
struct Survey {
  explicit Survey(routing::Snapshot taken);

  routing::Snapshot snapshot;
  std::vector<const routing::ListenerPlan*> listeners;
  std::vector<RouteRow> routes;
  std::vector<const routing::PoolPlan*> pools;
  std::vector<ServerRow> servers;  // one for each pool and address
};

// A histogram summed over workers, and over routes if need be.
struct Latency {
  template <class Counters>
  Latency& add(const routing::PerWorker<Counters>& workers) {
    for (std::size_t worker = 0; worker < workers.size(); ++worker) add(workers[worker].latency);
    return *this;
  }
  void add(const routing::Histogram& histogram);
  static double upper_bound_seconds(std::size_t bucket);

  std::array<std::uint64_t, routing::Histogram::bounded_buckets + 1> buckets{};  // not cumulative
  std::uint64_t count = 0;
  double seconds = 0;
};

// Cut to 48 bits, which a metric's floating-point value holds exactly. 0 for a pool with no members yet.
std::uint64_t ring_fingerprint(const routing::PoolPlan& pool);

// Unknown while the process has no descriptor to spare.
std::optional<std::size_t> resident_bytes();
double processor_seconds();

}  // namespace sluice::admin
