// The Ketama ring of libmemcached and twemproxy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "config/table.h"

namespace sluice::routing {

class Ring {
 public:
  struct Point {
    std::uint32_t position;
    std::uint32_t member;
  };

  Ring() = default;
  // `vnodes` is the points per unit of weight; 0 shares out about 160 a member, as libmemcached does.
  Ring(std::span<const config::Server> members, std::uint32_t vnodes);

  // The index of the first point at or above `hash`. Needs at least one member.
  [[nodiscard]] std::size_t find(std::uint32_t hash) const {
    std::size_t index = first_in_bucket_[hash >> bucket_shift_];
    index += points_[index].position < hash ? 1 : 0;  // the likeliest step, without a branch to mispredict
    while (points_[index].position < hash) ++index;
    return index;
  }

  // In order. The last is at the highest position and stands for the wrap round to the first.
  [[nodiscard]] std::span<const Point> points() const { return points_; }

 private:
  void index_buckets();

  std::vector<Point> points_;
  // By a hash's top bits. There are more buckets than points, so a search takes a step or two.
  std::vector<std::uint32_t> first_in_bucket_;
  unsigned bucket_shift_ = 0;
};

}  // namespace sluice::routing
