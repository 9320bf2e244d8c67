// A map from key hashes that all workers share. It has many locks, so that they seldom meet.
#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <mutex>

namespace sluice::routing {

template <class Value>
class KeyTable {
 public:
  using Map = boost::unordered_flat_map<std::uint64_t, Value>;
  static constexpr std::size_t shard_count = 64;

  // Calls `use(map)` under the lock of the one map that may hold `key`.
  template <class Use>
  auto with(std::uint64_t key, Use use) {
    Shard& shard = shards_[key % shard_count];
    const std::scoped_lock lock(shard.mutex);
    return use(shard.map);
  }

 private:
  struct alignas(64) Shard {
    std::mutex mutex;
    Map map;
  };
  std::array<Shard, shard_count> shards_;
};

}  // namespace sluice::routing
