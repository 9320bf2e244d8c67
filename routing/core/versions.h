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
    return everything_.load() + stripe(key_hash).load();
  }
  void raise(std::uint64_t key_hash) { ++stripe(key_hash); }
  // Changes only when all versions do.
  [[nodiscard]] std::uint64_t era() const { return everything_.load(); }
  void raise_all() { ++everything_; }

 private:
  static constexpr std::size_t stripe_count = std::size_t{1} << 19;

  [[nodiscard]] std::atomic_ref<std::uint32_t> stripe(std::uint64_t key_hash) const {
    return std::atomic_ref(stripes_.get()[key_hash % stripe_count]);
  }

  std::atomic<std::uint64_t> everything_{0};
  // From calloc, so that a proxy which has no use for them never touches their pages.
  std::unique_ptr<std::uint32_t, decltype(&std::free)> stripes_{
      static_cast<std::uint32_t*>(std::calloc(stripe_count, sizeof(std::uint32_t))), &std::free};
};

}  // namespace sluice::routing
