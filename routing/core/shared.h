// All that the workers of one proxy share, apart from the plan.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "routing/core/fill_guard.h"
#include "routing/core/journal.h"
#include "routing/core/popularity.h"
#include "routing/core/registry.h"
#include "routing/core/stats.h"
#include "routing/core/versions.h"

namespace sluice::routing {

struct Shared {
  explicit Shared(std::size_t worker_count)
      : workers(worker_count), popular_keys(worker_count), drained_generations(worker_count) {}

  // No request follows a plan older than this.
  [[nodiscard]] std::uint64_t oldest_generation() const {
    std::uint64_t oldest = UINT64_MAX;
    for (std::size_t index = 0; index < workers; ++index)
      oldest = std::min(oldest, drained_generations[index].load());
    return oldest;
  }

  const std::size_t workers;
  // Opens the stored journal of this name. Unset when journals live in memory alone.
  std::function<std::unique_ptr<JournalStore>(const std::string& name)> open_journal;

  Registry registry;
  Versions versions;
  FillGuard warming;  // copies from warm pools and old owners
  FillGuard loading;  // loads from origins
  PerWorker<PopularKeys> popular_keys;
  PerWorker<std::atomic<std::uint64_t>> drained_generations;  // the oldest plan that each worker follows
  std::atomic<std::size_t> clients{0};
  std::atomic<std::size_t> owed_requests{0};  // the proxy's own, which a shutdown waits for
  std::atomic<std::uint64_t> last_client_id{0};
  // The plan that new requests must follow.
  std::atomic<std::uint64_t> newest_generation{0};
  // The plan that every request under way follows; 0 while a reload is passing through the workers.
  std::atomic<std::uint64_t> settled_generation{0};
};

}  // namespace sluice::routing
