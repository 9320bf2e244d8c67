// Which keys of one server may be read from the gutter: those that this proxy has replaced or deleted
// there since they last lived on the server. Anything else in the gutter may be left from an earlier
// outage. Forgetting a mark costs one miss. Shared by the workers.
#pragma once

#include <array>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <mutex>

namespace sluice::routing {

class GutterMarks {
 public:
  // Taken before a key is replaced in the gutter, to tell afterwards whether that still counts.
  struct Moment {
    std::uint64_t epoch;
    std::uint64_t spoilings;
  };

  explicit GutterMarks(std::size_t capacity) : capacity_(capacity) {}

  Moment now(std::uint64_t epoch, std::uint64_t key) {
    const std::scoped_lock lock(mutex_);
    if (epoch > epoch_) {
      epoch_ = epoch;
      marked_ = Keys();
    }
    return {epoch, spoilings_[key % spoilings_.size()]};
  }

  bool marked(Moment moment, std::uint64_t key) const {
    const std::scoped_lock lock(mutex_);
    return moment.epoch == epoch_ && marked_.contains(key);
  }

  void mark(Moment moment, std::uint64_t key) {
    const std::scoped_lock lock(mutex_);
    if (moment.epoch != epoch_ || moment.spoilings != spoilings_[key % spoilings_.size()]) return;
    if (marked_.size() >= capacity_) marked_.clear();
    marked_.insert(key);
  }

  // The gutter missed a write of this key.
  void spoil(std::uint64_t key) {
    const std::scoped_lock lock(mutex_);
    ++spoilings_[key % spoilings_.size()];
    marked_.erase(key);
  }

 private:
  using Keys = boost::unordered_flat_set<std::uint64_t>;

  const std::size_t capacity_;
  mutable std::mutex mutex_;
  std::uint64_t epoch_ = 0;
  std::array<std::uint64_t, 256> spoilings_{};
  Keys marked_;
};

}  // namespace sluice::routing
