#include "tests/simulation/rig/scheduler.h"

#include <algorithm>

namespace sluice::simulation {

void Scheduler::at(TimePoint time, std::function<void()> work) {
  events_.push_back({std::max(time, now_), ++scheduled_, std::move(work)});
  std::ranges::push_heap(events_, std::less<>());
}

bool Scheduler::step(TimePoint limit) {
  if (events_.empty() || events_.front().time > limit) {
    now_ = std::max(now_, limit);
    return false;
  }
  std::ranges::pop_heap(events_, std::less<>());
  const Event event = std::move(events_.back());
  events_.pop_back();
  now_ = event.time;
  event.work();
  return true;
}

}  // namespace sluice::simulation
