// The virtual clock and the one source of chance. Events run in order of time, then of scheduling.
#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "routing/core/clock.h"

namespace sluice::simulation {

// The standard's distributions differ between libraries, and a seed must mean the same everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t next() { return engine_(); }
  std::size_t below(std::size_t bound) { return next() % bound; }
  std::size_t between(std::size_t least, std::size_t most) { return least + below(most - least + 1); }
  Duration between(Duration least, Duration most) {
    return least + Duration(below(static_cast<std::size_t>((most - least).count()) + 1));
  }
  bool percent(std::size_t chance) { return below(100) < chance; }
  template <class Range>
  auto& among(Range& range) {
    return range[below(std::size(range))];
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

class Scheduler {
 public:
  static constexpr TimePoint start{24h};

  explicit Scheduler(std::uint64_t seed) : random(seed) {}

  [[nodiscard]] TimePoint now() const { return now_; }
  [[nodiscard]] Duration unix_time() const { return 1'800'000'000s + (now_ - start); }

  void at(TimePoint time, std::function<void()> work);
  void after(Duration delay, std::function<void()> work) { at(now_ + delay, std::move(work)); }
  // Runs the next event. With none due by `limit`, moves the clock there and returns false.
  bool step(TimePoint limit);

  // Hears what happens, one line at a time. Callers check that it is set before they word a line.
  std::function<void(std::string_view who, std::string_view what)> trace;
  Random random;

 private:
  struct Event {
    TimePoint time;
    std::uint64_t order;
    std::function<void()> work;
    bool operator<(const Event& other) const {
      return time != other.time ? time > other.time : order > other.order;
    }
  };

  TimePoint now_ = start;
  std::uint64_t scheduled_ = 0;
  std::vector<Event> events_;  // a heap, soonest first
};

}  // namespace sluice::simulation
