// Finds the keys that one worker is asked for most, in fixed memory, from a sample of its requests.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "routing/core/loop.h"
#include "routing/core/stats.h"

namespace sluice::routing {

struct PopularKey {
  std::string name;  // cut at Popularity::longest_name
  std::uint64_t hash = 0;
  std::shared_ptr<const RouteStats> route;  // identifies the route in a plan
  double reads_per_second = 0;
  double writes_per_second = 0;
  double share_of_reads = 0;  // of all that this worker was asked
};

// A worker's latest findings, most read first, for any thread to look at.
class PopularKeys {
 public:
  void publish(std::vector<PopularKey> keys) {
    const std::scoped_lock lock(mutex_);
    keys_ = std::move(keys);
  }
  [[nodiscard]] std::vector<PopularKey> get() const {
    const std::scoped_lock lock(mutex_);
    return keys_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<PopularKey> keys_;
};

class Popularity {
 public:
  static constexpr std::size_t longest_name = 250;

  Popularity(Loop& loop, PopularKeys& findings) : loop_(loop), findings_(findings), last_round_(loop.now()) {}

  void observe(std::string_view key, bool writes, const std::shared_ptr<RouteStats>& route) {
    if (--until_sample_ == 0) sample(key, writes, route);
  }

  // Publishes the findings and lets old counts fade. Called a few times a second.
  void end_round();
  // The findings of the last round, and a number that changes with them.
  [[nodiscard]] const std::vector<PopularKey>& latest() const { return latest_; }
  [[nodiscard]] std::uint64_t round() const { return round_; }

 private:
  // Each key maps to one set of four. A newcomer wears the weakest down before it takes its place, so
  // counts are never too high.
  static constexpr std::size_t ways = 4;
  static constexpr std::size_t sets = 256;

  struct Candidate {
    std::uint64_t hash = 0;
    double reads = 0;
    double writes = 0;
    std::string name;
    std::shared_ptr<const RouteStats> route;
  };

  void sample(std::string_view key, bool writes, const std::shared_ptr<RouteStats>& route);

  std::uint64_t until_sample_ = 1;
  std::uint64_t interval_ = 1;
  std::uint64_t samples_ = 0;
  std::uint64_t round_ = 0;
  double requests_ = 0;  // in this round
  double reads_ = 0;     // these two fade like the candidates' counts
  double seconds_ = 0;
  Loop& loop_;
  PopularKeys& findings_;
  TimePoint last_round_;
  std::vector<std::array<Candidate, ways>> candidates_{sets};
  std::vector<PopularKey> latest_;
};

}  // namespace sluice::routing
