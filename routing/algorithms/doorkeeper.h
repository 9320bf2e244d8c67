// Remembers recent sightings in fixed memory, so that a cache admits only what is asked for again soon.
// A scan then evicts nothing, and traffic that never repeats pays for no fills.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "routing/core/bytes.h"
#include "routing/core/clock.h"

namespace sluice::routing {

class Doorkeeper {
 public:
  // It should remember about as many as its cache can hold. It takes its memory when first used.
  explicit Doorkeeper(std::size_t capacity = 8192)
      : capacity_(std::bit_floor(std::clamp(capacity, least, most))) {}

  // Records this sighting, and says whether there was another within `window`. It may forget one.
  bool seen_within(std::uint64_t hash, TimePoint now, Duration window) {
    if (sightings_.empty()) sightings_.resize(capacity_);
    const Sighting sighting{static_cast<std::uint16_t>(hash >> 48),
                            static_cast<std::uint16_t>(ticks(now.time_since_epoch()))};
    const Sighting before = std::exchange(sightings_[hash & (capacity_ - 1)], sighting);
    return before.tag == sighting.tag &&
           static_cast<std::uint16_t>(sighting.tick - before.tick) <= ticks(window);
  }

 private:
  struct Sighting {
    std::uint16_t tag = 0;
    std::uint16_t tick = 0;
  };

  static std::int64_t ticks(Duration duration) { return duration.count() >> 24; }  // of about 17 ms

  static constexpr std::size_t least = 64;
  static constexpr std::size_t most = std::size_t{1} << 20;

  std::size_t capacity_;
  Vector<Sighting> sightings_;
};

}  // namespace sluice::routing
