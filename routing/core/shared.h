// All that the workers of one proxy share, apart from the plan.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "routing/core/journal.h"
#include "routing/core/popularity.h"
#include "routing/core/registry.h"
#include "routing/core/stats.h"
#include "routing/core/versions.h"

namespace sluice::routing {

struct Shared {
  explicit Shared(std::size_t worker_count) : workers(worker_count), popular_keys(worker_count) {}

  const std::size_t workers;
  // Opens the stored journal of this name. Unset when journals live in memory alone.
  std::function<std::unique_ptr<JournalStore>(const std::string& name)> open_journal;

  Registry registry;
  Versions versions;
  PerWorker<PopularKeys> popular_keys;
  std::atomic<std::size_t> clients{0};
  std::atomic<std::uint64_t> last_client_id{0};
  // The plan that every request under way follows; 0 while a reload is passing through the workers.
  std::atomic<std::uint64_t> settled_generation{0};
};

}  // namespace sluice::routing
