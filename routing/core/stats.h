// Counters. Each has one writer, its worker, and is summed over the workers when it is read.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "routing/core/clock.h"

namespace sluice::routing {

class Counter {
 public:
  // A load and a store, not a locked add: nobody else writes.
  void add(std::uint64_t amount = 1) { set(get() + amount); }
  void subtract(std::uint64_t amount = 1) { set(get() - amount); }
  void set(std::uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_{0};
};

// Buckets double from 33 µs to 4.3 s, so finding one is a shift. The last has no upper bound.
struct Histogram {
  static constexpr int first_bound_bits = 15;
  static constexpr std::size_t bounded_buckets = 18;
  static constexpr Duration upper_bound(std::size_t bucket) {
    return std::chrono::nanoseconds(std::int64_t{1} << (first_bound_bits + bucket));
  }

  void record(Duration duration) {
    const auto nanoseconds = static_cast<std::uint64_t>(duration.count());
    buckets[std::min<std::size_t>(std::bit_width(nanoseconds >> first_bound_bits), bounded_buckets)].add();
    total_nanoseconds.add(nanoseconds);
  }

  std::array<Counter, bounded_buckets + 1> buckets;  // not cumulative
  Counter total_nanoseconds;
};

// One T for each worker, on cache lines of its own.
template <class T>
class PerWorker {
 public:
  explicit PerWorker(std::size_t workers) : slots_(workers) {}
  T& operator[](std::size_t worker) { return slots_[worker].value; }
  const T& operator[](std::size_t worker) const { return slots_[worker].value; }
  [[nodiscard]] std::size_t size() const { return slots_.size(); }

  template <class Pick>
  [[nodiscard]] std::uint64_t sum(Pick pick) const {
    std::uint64_t total = 0;
    for (const auto& slot : slots_) total += std::invoke(pick, slot.value).get();
    return total;
  }

 private:
  struct alignas(64) Slot {
    T value;
  };
  std::vector<Slot> slots_;
};

struct RouteCounters {
  Counter requests;  // a multi-key command counts once, on its first key's route
  Counter hits;      // per key
  Counter misses;
  Counter errors;  // replies that are errors, the server's or the proxy's
  Counter unreached;
  Counter unanswered;
  Histogram latency;
};

class RouteStats {
 public:
  explicit RouteStats(std::size_t worker_count) : workers(worker_count) {}

  // Counts something that a policy did. Both names are literals.
  Counter& effect(std::string_view policy, std::string_view name, std::size_t worker) {
    const std::scoped_lock lock(mutex_);
    return effects_.try_emplace({policy, name}, workers.size()).first->second[worker];
  }

  // Calls `visit(policy, name, total)`.
  template <class Visit>
  void each_effect(Visit visit) const {
    const std::scoped_lock lock(mutex_);
    for (const auto& [names, counters] : effects_) {
      visit(names.first, names.second, counters.sum(std::identity()));
    }
  }

  PerWorker<RouteCounters> workers;

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<std::string_view, std::string_view>, PerWorker<Counter>> effects_;
};

// Why a server connection failed.
enum class Fault : std::uint8_t { connect, closed, timeout, garbage, loading, auth, tls };
inline constexpr std::array<std::string_view, 7> fault_names{"connect", "closed", "timeout", "garbage",
                                                             "loading", "auth",   "tls"};

struct ServerCounters {
  Histogram latency;  // its count is the number of requests answered
  Counter queued;     // now waiting or in flight
  Counter connections;
  Counter replayed_keys;
  std::array<Counter, fault_names.size()> faults;
};

// Why the proxy refused or closed a client.
enum class Eviction : std::uint8_t { too_many_clients, no_descriptors, memory, stuck, unauthenticated, tls };
inline constexpr std::array<std::string_view, 6> eviction_names{
    "too_many_clients", "no_descriptors", "memory", "stuck", "unauthenticated", "tls"};

struct ListenerCounters {
  Counter clients;  // now connected
  Counter accepted;
  Counter local_requests;  // that took no route: answered, refused or sent to every server
  Counter local_errors;
  Counter auth_failures;
  std::array<Counter, eviction_names.size()> evictions;
};

}  // namespace sluice::routing
