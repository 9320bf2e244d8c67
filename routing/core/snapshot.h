// The state of the whole proxy at one moment, for those who watch it.
#pragma once

#include <cstdint>
#include <memory>

#include "routing/core/plan.h"

namespace sluice::routing {

struct Snapshot {
  std::shared_ptr<const Plan> plan;
  bool ready = false;  // serving, and not shutting down
  std::uint64_t reloads_ok = 0;
  std::uint64_t reloads_failed = 0;
  bool last_reload_ok = true;
  std::uint64_t failed_lookups = 0;
};

}  // namespace sluice::routing
