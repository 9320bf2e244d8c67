// Which member of a pool owns a key. Immutable, so workers share one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/table.h"
#include "routing/algorithms/hashes.h"
#include "routing/algorithms/ring.h"
#include "routing/algorithms/slots.h"

namespace sluice::routing {

// The part of `key` that is hashed, given a two-character `hash_tag` or none.
[[gnu::always_inline]] inline std::string_view hashed_part(std::string_view key, std::string_view hash_tag) {
  if (hash_tag.empty()) return key;
  const auto open = key.find(hash_tag[0]);
  if (open == std::string_view::npos) return key;
  const auto close = key.find(hash_tag[1], open + 1);
  if (close == std::string_view::npos || close == open + 1) return key;
  return {&key[open + 1], close - open - 1};
}

class Placement {
 public:
  // Uses the pool's distribution, hash, hash tag and vnodes. Results are indexes into `members`.
  // A Cluster has `slots` instead; one that nobody owns goes to the first member, which will say so.
  Placement(const config::Pool& pool, std::span<const config::Server> members,
            std::span<const SlotRange> slots = {});

  [[nodiscard]] bool by_slot() const { return !slot_owners_.empty(); }
  [[nodiscard]] std::size_t slot_owner(std::uint32_t slot) const { return slot_owners_[slot]; }

  // Needs at least one member.
  [[nodiscard, gnu::always_inline]] std::size_t owner(std::string_view key) const {
    if (!searches_ring_) return owner_off_ring(key);
    return ring_.points()[ring_.find(hash_(hashed_part(key, hash_tag_)))].member;
  }
  // The owner, then up to `count - 1` other members, the same ones in every proxy.
  [[nodiscard]] std::vector<std::size_t> spread(std::string_view key, std::size_t count) const;
  // Each member's share of the keys; they sum to 1.
  [[nodiscard]] std::vector<double> shares() const;
  // Equal in two proxies exactly when they send every key to the same address.
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }

 private:
  [[nodiscard]] std::size_t owner_off_ring(std::string_view key) const;
  [[nodiscard]] std::size_t member_in_slot(std::uint64_t slot) const;
  [[nodiscard]] std::uint64_t compute_fingerprint(const config::Pool& pool,
                                                  std::span<const config::Server> members) const;

  std::size_t member_count_;
  config::Distribution distribution_;
  bool searches_ring_ = false;
  KeyHash hash_;
  std::string hash_tag_;
  Ring ring_;
  // Jump and modulo choose a slot. Each member in turn has as many as its weight, and they end here.
  std::vector<std::uint64_t> slot_ends_;
  std::vector<std::uint16_t> slot_owners_;  // of a Cluster
  std::uint64_t fingerprint_ = 0;
};

}  // namespace sluice::routing
