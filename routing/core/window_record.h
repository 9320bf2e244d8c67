// Keeps the resize windows in `state_dir`, so that a restart does not end them. docs/failures.md describes
// the file.
//
// A pool's present placement is recorded too, as the window that would open if it were replaced now, and is
// renewed from time to time. A proxy that restarts with other servers so opens a window, while one that was
// away for longer than that does not trust old owners which have long stopped hearing deletes.
#pragma once

#include <memory>
#include <vector>

#include "routing/core/loop.h"
#include "routing/core/plan.h"

namespace sluice::routing {

class WindowRecord final : Timer {
 public:
  WindowRecord(Loop& loop, const Shared& shared) : loop_(loop), shared_(shared) {}

  // What an earlier process left, for the first plan; nothing after that. Throws when it cannot be read.
  std::vector<PastPlacement> recall();
  // Comes before any request follows `plan`.
  void follow(std::shared_ptr<const Plan> plan);

 private:
  void on_timer() override;

  Loop& loop_;
  const Shared& shared_;
  std::shared_ptr<const Plan> plan_;
  std::unique_ptr<JournalStore> store_;  // null with no `state_dir`
  bool stored_any_ = false;
  bool failing_ = false;
};

}  // namespace sluice::routing
