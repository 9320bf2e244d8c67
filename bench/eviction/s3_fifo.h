// A model of S3-FIFO for entries of one size. A newcomer waits in a small queue, and moves to the main one
// if it is read there, or if it comes back while its name is still in a queue of ghosts.
#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <deque>

namespace sluice::bench {

class S3Fifo {
 public:
  explicit S3Fifo(std::size_t entries) : capacity_(entries) {}

  bool find(std::uint64_t key) {
    const auto found = reads_.find(key);
    if (found == reads_.end()) return false;
    found->second = std::min(found->second + 1, 3);
    return true;
  }

  void insert(std::uint64_t key) {
    while (reads_.size() >= capacity_) step();
    const auto ghost = ghosts_.find(key);
    const bool returns = ghost != ghosts_.end() && ghosts_made_ - ghost->second < capacity_ / 10 * 9;
    if (returns) ghosts_.erase(ghost);
    (returns ? main_ : small_).push_back(key);
    reads_[key] = 0;
  }

  [[nodiscard]] bool full() const { return reads_.size() >= capacity_; }

 private:
  // Evicts or moves one entry.
  void step() {
    const bool from_small = small_.size() >= capacity_ / 10;
    auto& queue = from_small ? small_ : main_;
    const std::uint64_t key = queue.front();
    queue.pop_front();
    if (int& reads = reads_[key]; reads != 0) {
      reads = from_small ? 0 : reads - 1;
      main_.push_back(key);
      return;
    }
    reads_.erase(key);
    if (from_small) ghosts_[key] = ++ghosts_made_;
  }

  std::size_t capacity_;
  std::deque<std::uint64_t> small_;
  std::deque<std::uint64_t> main_;
  boost::unordered_flat_map<std::uint64_t, int> reads_;
  boost::unordered_flat_map<std::uint64_t, std::size_t> ghosts_;  // when each was made
  std::size_t ghosts_made_ = 0;
};

}  // namespace sluice::bench
