// One server's circuit breaker, shared by the workers.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "config/table.h"
#include "routing/core/clock.h"

namespace sluice::routing {

class Health {
 public:
  [[nodiscard]] bool up() const { return up_.load(); }

  // A connection or a probe failed. True when this is the failure that takes the server down.
  bool fail(const config::Health& settings, TimePoint now);
  void answer() {
    if (failures_.load(std::memory_order_relaxed) != 0) failures_ = 0;
  }
  void take_down() { up_ = false; }
  // True when the server was down.
  bool restore(TimePoint now);

  // Doubles each time that the server goes down soon after coming back. `chance` in [0, 1) keeps many
  // proxies from probing in step.
  [[nodiscard]] Duration probe_delay(const config::Health& settings, double chance) const;

 private:
  std::atomic<bool> up_{true};
  std::atomic<std::uint32_t> failures_{0};
  mutable std::mutex mutex_;
  TimePoint restored_at_ = TimePoint::min();
  unsigned flaps_ = 0;
};

}  // namespace sluice::routing
