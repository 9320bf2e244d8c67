// Who has been told to fill which key, and who waits for them. Shared by the workers, in fixed memory.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "routing/core/loop.h"
#include "routing/core/pool.h"
#include "routing/policies/signature.h"

namespace sluice::routing {

// Pools that place keys alike hold the same keys.
inline std::uint64_t lease_key(const Pool& pool, const Request& request) {
  return key_identity(request) + pool.plan().placement->fingerprint();
}

// Only a store is known to leave a value. A command that is announced counts once, before it runs.
inline bool may_remove(const Request& write) {
  return write.kind != Kind::store && write.notice < Notice::after;
}

// A parked reader. Any thread may wake it through its loop.
class Sleeper final : public std::enable_shared_from_this<Sleeper>, Timer {
 public:
  explicit Sleeper(Loop& loop) : loop_(loop) {}

  struct Until : std::suspend_always {
    Sleeper* sleeper;
    TimePoint deadline;
    [[nodiscard]] bool await_ready() const { return sleeper->loop_.stopping(); }
    void await_suspend(std::coroutine_handle<> waiter) const {
      sleeper->waiter_ = waiter;
      sleeper->loop_.set_timer(*sleeper, deadline);
    }
  };
  Until until(TimePoint deadline) { return {{}, this, deadline}; }

  void wake_soon() {
    loop_.post([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->on_timer();
    });
  }

 private:
  void on_timer() override {
    cancel_timer();
    if (waiter_) std::exchange(waiter_, nullptr).resume();
  }

  Loop& loop_;
  std::coroutine_handle<> waiter_;
};

class Leases {
 public:
  enum class Claim : std::uint8_t {
    granted,
    taken,    // by another reader, until `expires`
    useless,  // the key is not being filled lately, or there is no room to record a lease
  };
  struct Answer {
    Claim claim;
    TimePoint expires;
  };

  Answer claim(std::uint64_t key, TimePoint now, Duration life);
  // Whether a lease on the key is running.
  [[nodiscard]] bool running(std::uint64_t key, TimePoint now);
  // Ends the lease because the key was written, or because its holder has no need of it; wakes the waiters.
  void end(std::uint64_t key);

  // False when there is no longer anything to wait for. A sleeper must leave before it is destroyed.
  bool join(std::uint64_t key, TimePoint now, Sleeper& sleeper);
  void leave(std::uint64_t key, Sleeper& sleeper);

  // A reader has been told "miss", and may bring a value until `until`.
  void expect_fill(std::uint64_t key, TimePoint now, TimePoint until);
  // The key may be about to be deleted, so the values that are on their way may be out of date.
  void revoke(std::uint64_t key, TimePoint now);

  struct Fill {
    bool stale = false;
    std::optional<Duration> took;  // since the first reader was told, if this store was expected
  };
  // Counts a store as one of the expected fills. Fills cannot be told apart, since clients share
  // connections, so after a revocation all that are expected count as stale.
  Fill take_fill(std::uint64_t key, TimePoint now);

 private:
  struct Lease {
    std::uint64_t key = 0;
    TimePoint expires;      // of the lease; zero once it has ended
    TimePoint quiet_until;  // when a lease that ran out unfilled may be granted again
    TimePoint first_told;
    TimePoint fills_until;
    TimePoint stale_until;
    std::uint32_t fills = 0;
    std::vector<Sleeper*> waiters;

    [[nodiscard]] TimePoint needed_until() const {
      return fills == 0 ? expires : std::max(expires, fills_until);
    }
  };
  struct Set {
    std::mutex mutex;
    std::array<Lease, 8> leases;

    Lease* find(std::uint64_t key);
  };

  static constexpr std::size_t set_count = 4096;

  Set& set_of(std::uint64_t key) { return sets_[key % set_count]; }
  // Takes the place of a lease that is no longer needed. Null when all are. The set is locked.
  Lease* find_or_add(std::uint64_t key, TimePoint now);
  // Calls `use(lease)` under the lock, if the key has one.
  template <class Use>
  void if_leased(std::uint64_t key, Use use);

  std::array<Set, set_count> sets_;
  // A bit for each key of a set. Every write looks for a lease, and these stay in the processor's cache.
  std::array<std::atomic<std::uint64_t>, set_count> summaries_{};
};

}  // namespace sluice::routing
