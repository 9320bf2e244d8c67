#include "routing/core/latch.h"

namespace sluice::routing {
namespace {

constexpr Duration latch_timer_period = 1h;

}  // namespace

void Latch::open() {
  // A waiter takes the lock as its loop stops, so every loop that is named here still exists.
  const std::scoped_lock lock(mutex_);
  open_ = true;
  for (const auto& waiter : waiters_) {
    waiter->loop.post([waiter] {
      if (waiter->handle) waiter->handle.resume();
    });
  }
  waiters_.clear();
}

bool Latch::Wait::await_suspend(std::coroutine_handle<> handle) {
  const std::scoped_lock lock(latch_.mutex_);
  if (latch_.open_) return false;
  waiter_ = std::make_shared<Waiter>(Waiter{loop_, handle});
  place_ = latch_.waiters_.insert(latch_.waiters_.end(), waiter_);
  loop_.set_timer(*this, loop_.now() + latch_timer_period);
  return true;
}

void Latch::Wait::on_timer() {
  if (!loop_.stopping()) return loop_.set_timer(*this, loop_.now() + latch_timer_period);
  {
    const std::scoped_lock lock(latch_.mutex_);
    if (!latch_.open_) latch_.waiters_.erase(place_);
  }
  std::exchange(waiter_->handle, nullptr).resume();
}

}  // namespace sluice::routing
