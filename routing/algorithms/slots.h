// Redis Cluster's way of placing keys: a fixed number of slots, each of which some member owns.
#pragma once

#include <cstdint>
#include <string_view>

namespace sluice::routing {

inline constexpr std::uint32_t slot_count = 16384;

struct SlotRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;  // included
  std::uint32_t member = 0;
  bool operator==(const SlotRange&) const = default;
};

std::uint32_t key_slot(std::string_view key);

}  // namespace sluice::routing
