#include "routing/algorithms/placement.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "config/values.h"

namespace sluice::routing {
namespace {

using config::Distribution;

// Lamping and Veach, "A Fast, Minimal Memory, Consistent Hash Algorithm".
std::uint64_t jump_slot(std::uint64_t state, std::uint64_t slots) {
  std::uint64_t slot = 0;
  while (true) {
    state = state * 2862933555777941757ULL + 1;
    const double stride = 0x1p31 / static_cast<double>((state >> 33U) + 1);
    const double next = static_cast<double>(slot + 1) * stride;
    if (next >= static_cast<double>(slots)) return slot;
    slot = static_cast<std::uint64_t>(next);
  }
}

}  // namespace

Placement::Placement(const config::Pool& pool, std::span<const config::Server> members,
                     std::span<const SlotRange> slots)
    : member_count_(members.size()),
      distribution_(pool.distribution),
      hash_(key_hash(pool.hash, pool.distribution)),
      hash_tag_(pool.hash_tag) {
  if (!slots.empty()) {
    slot_owners_.resize(slot_count);
    for (const SlotRange& range : slots) {
      std::fill_n(&slot_owners_[range.first], range.last - range.first + 1,
                  static_cast<std::uint16_t>(range.member));
    }
  } else if (distribution_ == Distribution::ketama) {
    ring_ = Ring(members, pool.vnodes);
    searches_ring_ = members.size() > 1;
  } else {
    std::uint64_t end = 0;
    for (const auto& member : members) slot_ends_.push_back(end += member.weight);
  }
  fingerprint_ = compute_fingerprint(pool, members);
}

std::size_t Placement::owner_off_ring(std::string_view key) const {
  if (member_count_ == 1) return 0;
  if (by_slot()) return slot_owner(key_slot(key));
  const auto hash = hash_(hashed_part(key, hash_tag_));
  const auto slots = slot_ends_.back();
  return member_in_slot(distribution_ == Distribution::jump ? jump_slot(hash, slots) : hash % slots);
}

std::size_t Placement::member_in_slot(std::uint64_t slot) const {
  if (slot_ends_.back() == member_count_) return slot;
  return static_cast<std::size_t>(std::ranges::upper_bound(slot_ends_, slot) - slot_ends_.begin());
}

std::vector<std::size_t> Placement::spread(std::string_view key, std::size_t count) const {
  count = std::min(count, member_count_);
  std::vector<std::size_t> chosen;
  chosen.reserve(count);
  if (distribution_ != Distribution::ketama || by_slot()) {
    for (std::size_t i = 0; i < count; ++i)
      chosen.push_back(i == 0 ? owner(key) : (chosen.back() + 1) % member_count_);
    return chosen;
  }
  const auto points = ring_.points();
  const auto start = count == 0 ? 0 : ring_.find(hash_(hashed_part(key, hash_tag_)));
  for (std::size_t step = 0; step < points.size() && chosen.size() < count; ++step) {
    const std::size_t member = points[(start + step) % points.size()].member;
    if (std::ranges::find(chosen, member) == chosen.end()) chosen.push_back(member);
  }
  return chosen;
}

std::vector<double> Placement::shares() const {
  std::vector<double> shares(member_count_);
  for (const auto member : slot_owners_) shares[member] += 1.0 / slot_count;
  double previous = -1;
  for (const auto& point : ring_.points()) {
    shares[point.member] += (point.position - previous) / 0x1p32;
    previous = point.position;
  }
  for (std::size_t i = 0; i < slot_ends_.size(); ++i) {
    const auto slots = slot_ends_[i] - (i == 0 ? 0 : slot_ends_[i - 1]);
    shares[i] = static_cast<double>(slots) / static_cast<double>(slot_ends_.back());
  }
  return shares;
}

std::uint64_t Placement::compute_fingerprint(const config::Pool& pool,
                                             std::span<const config::Server> members) const {
  const auto digest = [](const std::string& text) { return XXH3_64bits(text.data(), text.size()); };
  std::vector<std::uint64_t> addresses;
  addresses.reserve(members.size());
  for (const auto& member : members) addresses.push_back(digest(config::canonical(member.address)));
  if (members.size() == 1) return addresses.front();

  auto result = digest(
      fmt::format("{} {} {}", static_cast<int>(distribution_), static_cast<int>(pool.hash), hash_tag_));
  const auto add = [&](std::uint64_t boundary, std::size_t member) {
    const std::array words{boundary, addresses[member]};
    result = XXH3_64bits_withSeed(words.data(), sizeof words, result);
  };
  for (const auto& point : ring_.points()) add(point.position, point.member);
  for (std::size_t i = 0; i < slot_ends_.size(); ++i) add(slot_ends_[i], i);
  for (std::size_t i = 0; i < slot_owners_.size(); ++i) {
    if (i == 0 || slot_owners_[i] != slot_owners_[i - 1]) add(i, slot_owners_[i]);
  }
  return result;
}

}  // namespace sluice::routing
