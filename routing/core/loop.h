// A worker's event loop as the request path sees it: time, timers, randomness and end-of-turn work.
// The real one runs on a thread; a test drives one by hand.
#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <coroutine>
#include <cstdint>
#include <functional>
#include <random>
#include <utility>

#include "routing/core/clock.h"

namespace sluice::routing {

using AutoUnlink = boost::intrusive::link_mode<boost::intrusive::auto_unlink>;
using ListHook = boost::intrusive::list_member_hook<AutoUnlink>;
// A list that an element leaves when it is destroyed.
template <class T, ListHook T::* Hook>
using List = boost::intrusive::list<T, boost::intrusive::member_hook<T, ListHook, Hook>,
                                    boost::intrusive::constant_time_size<false>>;

// Work that is put off until all input of this turn has been read, so that it is done once for all of it.
class Deferred {
 public:
  virtual void run_deferred() = 0;

 protected:
  ~Deferred() = default;

 private:
  friend class Loop;
  ListHook hook_;
};

// Destroying a timer cancels it.
class Timer {
 public:
  virtual void on_timer() = 0;
  [[nodiscard]] bool timer_set() const { return hook_.is_linked(); }
  void cancel_timer() { hook_.unlink(); }
  bool operator<(const Timer& other) const { return deadline_ < other.deadline_; }

 protected:
  ~Timer() = default;

 private:
  friend class Loop;
  boost::intrusive::set_member_hook<AutoUnlink> hook_;
  TimePoint deadline_;
};

class Loop {
 public:
  explicit Loop(std::uint64_t seed) : random_(seed) {}
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  virtual ~Loop() = default;

  // When the event being handled arrived.
  [[nodiscard]] TimePoint now() const { return now_; }
  // Since 1970, for expiry times that clients give as dates.
  [[nodiscard]] virtual Duration unix_time() const = 0;
  // Counts the turns. Input is read early in a turn, and output written at its end.
  [[nodiscard]] std::uint64_t turn() const { return turn_; }
  std::uint64_t random() { return random_(); }
  // Uniform in [0, 1).
  double random_fraction() { return static_cast<double>(random() >> 11) * 0x1p-53; }

  // Runs `work` on this loop later. The only call that other threads may make.
  virtual void post(std::function<void()> work) = 0;

  void defer(Deferred& work) { add(deferred_, work); }
  // Runs before all other deferred work, so that what it sends is still written in this turn.
  void defer_first(Deferred& work) { add(deferred_first_, work); }

  void set_timer(Timer& timer, TimePoint deadline);

  class Sleep final : Timer {
   public:
    Sleep(Loop& loop, Duration duration) : loop_(loop), duration_(duration) {}
    [[nodiscard]] bool await_ready() const { return loop_.stopping(); }
    void await_suspend(std::coroutine_handle<> waiter) {
      waiter_ = waiter;
      loop_.set_timer(*this, loop_.now() + duration_);
    }
    void await_resume() const {}

   private:
    void on_timer() override { waiter_.resume(); }
    Loop& loop_;
    Duration duration_;
    std::coroutine_handle<> waiter_;
  };
  // Ends early once the loop is stopping, so a coroutine that repeats must check `stopping`.
  Sleep sleep(Duration duration) { return {*this, duration}; }

  [[nodiscard]] bool stopping() const { return stopping_; }
  // Fires every timer now, so that all waiting work runs to its end.
  void stop();

 protected:
  // Asks for a call of `end_turn` once the events at hand have been handled.
  virtual void request_turn_end() = 0;
  // Asks for a call of `fire_timers` at `deadline`, in place of any asked for before.
  virtual void request_wake(TimePoint deadline) = 0;

  void set_now(TimePoint now) { now_ = now; }
  void end_turn();
  void fire_timers();

 private:
  using TimerHook = boost::intrusive::member_hook<Timer, decltype(Timer::hook_), &Timer::hook_>;

  using DeferredList = List<Deferred, &Deferred::hook_>;

  void add(DeferredList& list, Deferred& work) {
    if (work.hook_.is_linked()) return;
    list.push_back(work);
    if (!std::exchange(turn_end_requested_, true)) request_turn_end();
  }

  TimePoint now_;
  std::uint64_t turn_ = 0;
  TimePoint wake_at_ = TimePoint::max();
  DeferredList deferred_first_;
  DeferredList deferred_;
  boost::intrusive::multiset<Timer, TimerHook, boost::intrusive::constant_time_size<false>> timers_;
  std::mt19937_64 random_;
  bool turn_end_requested_ = false;
  bool stopping_ = false;
};

}  // namespace sluice::routing
