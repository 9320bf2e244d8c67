// Chores that may block, and so are kept off the workers: syncing journals, and giving memory back.
#pragma once

#include <cstddef>

#include "routing/core/plan.h"

namespace sluice::net {

class Housekeeper {
 public:
  Housekeeper();
  void tick(const routing::Plan& plan, TimePoint now);

 private:
  TimePoint next_sync_;
  std::uint64_t generation_ = 0;
  std::size_t peak_memory_ = 0;
};

}  // namespace sluice::net
