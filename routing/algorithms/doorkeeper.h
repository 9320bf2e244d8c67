// Remembers recent sightings in fixed memory, so that a cache admits only what is asked for again soon.
// A scan then evicts nothing, and traffic that never repeats pays for no fills.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "routing/core/clock.h"

namespace sluice::routing {

class Doorkeeper {
 public:
  // Records this sighting, and says whether there was another within `window`. It may forget one.
  bool seen_within(std::uint64_t hash, TimePoint now, Duration window) {
    const Sighting sighting{static_cast<std::uint16_t>(hash >> 48),
                            static_cast<std::uint16_t>(ticks(now.time_since_epoch()))};
    const Sighting before = std::exchange(sightings_[hash % sightings_.size()], sighting);
    return before.tag == sighting.tag &&
           static_cast<std::uint16_t>(sighting.tick - before.tick) <= ticks(window);
  }

 private:
  struct Sighting {
    std::uint16_t tag = 0;
    std::uint16_t tick = 0;
  };

  static std::int64_t ticks(Duration duration) { return duration.count() >> 24; }  // of about 17 ms

  std::array<Sighting, 8192> sightings_{};
};

}  // namespace sluice::routing
