#include "proxy/net/housekeeper.h"

#include <malloc.h>

#include <algorithm>

namespace sluice::net {

Housekeeper::Housekeeper() {
  // Left alone, glibc raises this after a large free and then keeps such blocks in its heap for good.
  ::mallopt(M_MMAP_THRESHOLD, 2 * config::mebibyte);
  ::mallopt(M_TRIM_THRESHOLD, 8 * config::mebibyte);
}

void Housekeeper::tick(const routing::Plan& plan, TimePoint now) {
  constexpr std::size_t worth_returning = 8 * config::mebibyte;
  const std::size_t in_use = memory::in_use();
  peak_memory_ = std::max(peak_memory_, in_use);
  if (now < next_sync_) return;
  next_sync_ = now + 1s;
  const bool reloaded = std::exchange(generation_, plan.generation) != plan.generation;
  if (reloaded || peak_memory_ - in_use > std::min(worth_returning, peak_memory_ / 2)) {
    ::malloc_trim(0);
    peak_memory_ = in_use;
  }
  for (const auto& [name, pool] : plan.pools) {
    for (const auto& state : pool.states) state->journal->sync();
    for (const routing::PoolPlan& earlier : pool.earlier) {
      for (const auto& state : earlier.states) state->journal->sync();
    }
  }
  for (const auto& journal : plan.orphaned_journals) journal->sync();
}

}  // namespace sluice::net
