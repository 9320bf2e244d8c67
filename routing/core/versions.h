// Tells every worker at once that a key may have changed. Keys share stripes, so a version can change
// for no reason, but never stays when it should not.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace sluice::routing {

std::uint64_t hash_key(std::string_view key);

class Versions {
 public:
  [[nodiscard]] std::uint64_t of(std::uint64_t key_hash) const {
    return everything_.load() + std::atomic_ref(stripe(key_hash)).load();
  }
  void raise(std::uint64_t key_hash) { ++std::atomic_ref(stripe(key_hash)); }
  void prefetch(std::uint64_t key_hash) const { __builtin_prefetch(&stripe(key_hash)); }
  // Changes only when all versions do.
  [[nodiscard]] std::uint64_t era() const { return everything_.load(); }
  void raise_all() { ++everything_; }

  // Few stripes stay in the processor's cache, and will do for a version that is kept for a round trip.
  // Whoever keeps one for longer calls this while its router is built, and so before that is settled.
  void use_many_stripes() {
    // Versions taken before now came from other stripes, and must match none that is taken later.
    if (stripe_mask_.exchange(many_stripes - 1) != many_stripes - 1) everything_ += std::uint64_t{1} << 32;
  }

 private:
  static constexpr std::size_t few_stripes = std::size_t{1} << 13;
  static constexpr std::size_t many_stripes = std::size_t{1} << 19;

  [[nodiscard]] std::uint32_t& stripe(std::uint64_t key_hash) const {
    return stripes_.get()[key_hash & stripe_mask_.load()];
  }

  std::atomic<std::uint64_t> everything_{0};
  std::atomic<std::size_t> stripe_mask_{few_stripes - 1};
  // From calloc, so that a proxy never touches the pages that it has no use for.
  std::unique_ptr<std::uint32_t, decltype(&std::free)> stripes_{
      static_cast<std::uint32_t*>(std::calloc(many_stripes, sizeof(std::uint32_t))), &std::free};
};

}  // namespace sluice::routing
