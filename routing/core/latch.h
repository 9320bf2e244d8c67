// An event that happens once, and that coroutines on any worker can wait for.
#pragma once

#include <coroutine>
#include <list>
#include <memory>
#include <mutex>

#include "routing/core/loop.h"

namespace sluice::routing {

class Latch {
 public:
  class Wait;

  // Waiters go on later, each on its own loop.
  void open();
  // `co_await` gives false when the loop stopped first. The latch must outlive the wait.
  Wait wait(Loop& loop);

 private:
  struct Waiter {
    Loop& loop;
    std::coroutine_handle<> handle;
  };
  using Waiters = std::list<std::shared_ptr<Waiter>>;

  std::mutex mutex_;
  Waiters waiters_;
  bool open_ = false;
};

// A timer, because a loop that stops fires its timers.
class Latch::Wait final : Timer {
 public:
  Wait(Latch& latch, Loop& loop) : latch_(latch), loop_(loop) {}

  [[nodiscard]] bool await_ready() const { return loop_.stopping(); }
  bool await_suspend(std::coroutine_handle<> handle);
  [[nodiscard]] bool await_resume() const { return !loop_.stopping(); }

 private:
  void on_timer() override;

  Latch& latch_;
  Loop& loop_;
  std::shared_ptr<Waiter> waiter_;
  Waiters::iterator place_;
};

inline Latch::Wait Latch::wait(Loop& loop) { return {*this, loop}; }

}  // namespace sluice::routing
