#include "routing/core/loop.h"

#include <algorithm>

namespace sluice::routing {

void Loop::set_timer(Timer& timer, TimePoint deadline) {
  timer.cancel_timer();
  // The clock stands still while timers fire, so one that kept setting itself for now would never stop.
  timer.deadline_ = deadline = std::max(deadline, now_ + Duration(1));
  timers_.insert(timer);
  if (deadline < wake_at_) request_wake(wake_at_ = deadline);
}

void Loop::stop() {
  stopping_ = true;
  fire_timers();
  end_turn();
}

void Loop::end_turn() {
  // Work that defers itself again waits for the next turn, so that no client can keep the loop from
  // reading the others.
  for (DeferredList* list : {&deferred_first_, &deferred_}) {
    DeferredList due;
    due.swap(*list);
    while (!due.empty()) {
      Deferred& work = due.front();
      due.pop_front();
      work.run_deferred();
    }
  }
  ++turn_;
  turn_end_requested_ = !deferred_first_.empty() || !deferred_.empty();
  if (turn_end_requested_) request_turn_end();
}

void Loop::fire_timers() {
  wake_at_ = TimePoint::min();  // no wake is asked for until all that are due have fired
  while (!timers_.empty() && (stopping_ || timers_.begin()->deadline_ <= now_)) {
    Timer& timer = *timers_.begin();
    timer.cancel_timer();
    timer.on_timer();
  }
  wake_at_ = TimePoint::max();
  if (!timers_.empty()) request_wake(wake_at_ = timers_.begin()->deadline_);
}

}  // namespace sluice::routing
