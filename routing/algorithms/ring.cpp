#include "routing/algorithms/ring.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <string>

#include "config/values.h"
#include "routing/algorithms/hashes.h"

namespace sluice::routing {
namespace {

// Every step is in single precision: the originals' rounding decides which keys go where.
std::size_t libmemcached_points(std::uint32_t weight, std::uint64_t total_weight, std::size_t members) {
  const float share = static_cast<float>(weight) / static_cast<float>(total_weight);
  return 4 * static_cast<std::size_t>(share * 160.0F / 4.0F * static_cast<float>(members));
}

}  // namespace

Ring::Ring(std::span<const config::Server> members, std::uint32_t vnodes) {
  if (members.empty()) return;
  std::uint64_t total_weight = 0;
  std::vector<std::string> labels;
  for (const auto& member : members) {
    total_weight += member.weight;
    labels.push_back(config::ring_label(member));
  }
  for (std::uint32_t member = 0; member < members.size(); ++member) {
    const auto weight = members[member].weight;
    const auto count = vnodes != 0 ? std::size_t{vnodes} * weight
                                   : libmemcached_points(weight, total_weight, members.size());
    for (std::size_t made = 0; made < count; made += 4) {
      const auto words = md5_words(labels[member] + '-' + std::to_string(made / 4));
      for (std::size_t i = 0; i < words.size() && made + i < count; ++i)
        points_.push_back({words[i], member});
    }
  }
  std::ranges::sort(points_, [&](const Point& left, const Point& right) {
    if (left.position != right.position) return left.position < right.position;
    return config::label_precedes(labels[left.member], labels[right.member]);
  });
  const auto outranked = std::ranges::unique(points_, {}, &Point::position);
  points_.erase(outranked.begin(), outranked.end());
  points_.push_back({std::numeric_limits<std::uint32_t>::max(), points_.front().member});
  index_buckets();
}

void Ring::index_buckets() {
  const auto bucket_count = std::bit_ceil(2 * points_.size());
  bucket_shift_ = 32U - static_cast<unsigned>(std::countr_zero(bucket_count));
  first_in_bucket_.resize(bucket_count);
  std::uint32_t index = 0;
  for (std::size_t bucket = 0; bucket < bucket_count; ++bucket) {
    while (points_[index].position < bucket << bucket_shift_) ++index;
    first_in_bucket_[bucket] = index;
  }
}

}  // namespace sluice::routing
