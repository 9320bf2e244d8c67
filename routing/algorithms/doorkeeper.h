// Remembers recent sightings in fixed memory, so that a cache admits only what is asked for again soon.
// A scan then evicts nothing, and traffic that never repeats pays for no fills.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "routing/core/bytes.h"
#include "routing/core/clock.h"

namespace sluice::routing {

class Doorkeeper {
 public:
  // It should remember about as many as its cache can hold. It takes its memory when first used.
  explicit Doorkeeper(std::size_t capacity = 8192)
      : capacity_(std::bit_floor(std::clamp(capacity, least, most))) {}

  // Records this sighting, and admits it if there was another within `window`. Where that would evict
  // something, chance is not enough and there must have been two. It may forget a sighting.
  bool admits(std::uint64_t hash, TimePoint now, Duration window, bool evicts) {
    if (sightings_.empty()) sightings_.resize(capacity_);
    const auto tag = static_cast<std::uint16_t>(hash >> 49 << 1);
    const auto tick = static_cast<std::uint16_t>(ticks(now.time_since_epoch()));
    Sighting& last = sightings_[hash & (capacity_ - 1)];
    const bool again =
        (last.tag & ~repeated) == tag && static_cast<std::uint16_t>(tick - last.tick) <= ticks(window);
    const bool admitted = again && (!evicts || (last.tag & repeated) != 0);
    last = {static_cast<std::uint16_t>(again ? tag | repeated : tag), tick};
    return admitted;
  }

 private:
  struct Sighting {
    std::uint16_t tag = 0;
    std::uint16_t tick = 0;
  };
  static constexpr std::uint16_t repeated = 1;  // a bit of the tag

  static std::int64_t ticks(Duration duration) { return duration.count() >> 24; }  // of about 17 ms

  static constexpr std::size_t least = 64;
  static constexpr std::size_t most = std::size_t{1} << 20;

  std::size_t capacity_;
  Vector<Sighting> sightings_;
};

}  // namespace sluice::routing
