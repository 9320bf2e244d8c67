// A thread's event loop on the virtual clock. It must outlive the scheduler's last step.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "routing/core/loop.h"
#include "tests/simulation/rig/scheduler.h"

namespace sluice::simulation {

class VirtualLoop final : public routing::Loop {
 public:
  explicit VirtualLoop(Scheduler& scheduler) : Loop(scheduler.random.next()), scheduler_(scheduler) {
    set_now(scheduler.now());
  }

  [[nodiscard]] Duration unix_time() const override { return scheduler_.unix_time(); }

  void post(std::function<void()> work) override {
    if (closed_) return;
    posted_.push_back(std::move(work));
    // Waking takes a moment, in which the other loops go on.
    if (posted_.size() == 1) scheduler_.after(scheduler_.random.between(1us, 20us), [this] { wake(); });
  }

  // As if the thread had lost its processor.
  void stall(Duration duration) { stalled_until_ = std::max(stalled_until_, scheduler_.now() + duration); }

  // Runs what is posted, and all that this posts, without letting time pass. Later posts are dropped.
  void close() {
    while (!posted_.empty()) run_posted();
    closed_ = true;
  }

 private:
  void wake() {
    if (scheduler_.now() < stalled_until_) return scheduler_.at(stalled_until_, [this] { wake(); });
    run_posted();
  }

  void run_posted() {
    set_now(scheduler_.now());
    for (auto& work : std::exchange(posted_, {})) std::exchange(work, nullptr)();
  }

  void request_turn_end() override {
    post([this] { end_turn(); });
  }

  void request_wake(TimePoint deadline) override {
    scheduler_.at(deadline, [this, request = ++wake_requests_] {
      if (request == wake_requests_) post([this] { fire_timers(); });
    });
  }

  Scheduler& scheduler_;
  std::vector<std::function<void()>> posted_;
  TimePoint stalled_until_;
  std::uint64_t wake_requests_ = 0;
  bool closed_ = false;
};

}  // namespace sluice::simulation
