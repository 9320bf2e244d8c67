// Tells every worker at once that a key may have changed. Keys share stripes, so a version can change
// for no reason, but never stays when it should not.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace sluice::routing {

std::uint64_t hash_key(std::string_view key);

class Versions {
 public:
  [[nodiscard]] std::uint64_t of(std::uint64_t key_hash) const {
    return everything_.load() + stripes_[key_hash % stripe_count].load();
  }
  void raise(std::uint64_t key_hash) { ++stripes_[key_hash % stripe_count]; }
  // Changes only when all versions do.
  [[nodiscard]] std::uint64_t era() const { return everything_.load(); }
  void raise_all() { ++everything_; }

 private:
  static constexpr std::size_t stripe_count = std::size_t{1} << 17;

  std::atomic<std::uint64_t> everything_{0};
  std::array<std::atomic<std::uint32_t>, stripe_count> stripes_{};
};

}  // namespace sluice::routing
