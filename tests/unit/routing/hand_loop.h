// A loop that runs only when a test says so.
#pragma once

#include <vector>

#include "routing/core/loop.h"

namespace sluice::routing {

class HandLoop final : public Loop {
 public:
  HandLoop() : Loop(1) { set_now(TimePoint(1h)); }

  using Loop::end_turn;

  void advance(Duration duration) {
    set_now(now() + duration);
    for (const auto& work : std::exchange(posted_, {})) work();
    fire_timers();
  }

  [[nodiscard]] Duration unix_time() const override { return now().time_since_epoch(); }
  void post(std::function<void()> work) override { posted_.push_back(std::move(work)); }

 private:
  void request_turn_end() override {}
  void request_wake(TimePoint /*deadline*/) override {}

  std::vector<std::function<void()>> posted_;
};

}  // namespace sluice::routing
