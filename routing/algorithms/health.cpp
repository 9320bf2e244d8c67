#include "routing/algorithms/health.h"

#include <algorithm>

namespace sluice::routing {

bool Health::fail(const config::Health& settings, TimePoint now) {
  constexpr int probes_until_stable = 10;
  constexpr unsigned most_doublings = 4;
  const std::scoped_lock lock(mutex_);
  if (!up() || ++failures_ < settings.failures) return false;
  const bool flapping = now < restored_at_ + probes_until_stable * settings.probe_every;
  flaps_ = flapping ? std::min(flaps_ + 1, most_doublings) : 0;
  up_ = false;
  return true;
}

bool Health::restore(TimePoint now) {
  const std::scoped_lock lock(mutex_);
  failures_ = 0;
  if (up()) return false;
  restored_at_ = now;
  up_ = true;
  return true;
}

Duration Health::probe_delay(const config::Health& settings, double chance) const {
  const std::scoped_lock lock(mutex_);
  return std::chrono::duration_cast<Duration>(settings.probe_every * (1U << flaps_) * (1 - chance / 4));
}

}  // namespace sluice::routing
