#include "routing/core/popularity.h"

#include <algorithm>

#include "routing/core/versions.h"

namespace sluice::routing {
namespace {

constexpr std::uint64_t samples_per_round = 1000;
constexpr std::size_t keys_reported = 64;
constexpr double fade_per_round = 0.6;

}  // namespace

void Popularity::sample(std::string_view key, bool writes, const std::shared_ptr<RouteStats>& route) {
  const auto weight = static_cast<double>(interval_);
  if (++samples_ % (2 * samples_per_round) == 0) interval_ *= 2;  // traffic has jumped
  // Random gaps, so that no period in the traffic can hide a key.
  until_sample_ = 1 + loop_.random() % (2 * interval_ - 1);
  requests_ += weight;
  if (!writes) reads_ += weight;

  const std::uint64_t hash = hash_key(key);
  auto& set = candidates_[hash % sets];
  if (writes) {
    // The writers may well use another listener than the readers.
    for (auto& candidate : set) candidate.writes += candidate.hash == hash ? weight : 0;
    return;
  }
  auto* found = std::ranges::find_if(
      set, [&](const Candidate& candidate) { return candidate.hash == hash && candidate.route == route; });
  if (found == set.end()) {
    found = std::ranges::min_element(set, {}, &Candidate::reads);
    found->reads -= weight;
    if (found->reads > 0) return;
    *found = {.hash = hash, .name = std::string(key.substr(0, longest_name)), .route = route};
  }
  found->reads += weight;
}

void Popularity::end_round() {
  seconds_ += std::chrono::duration<double>(loop_.now() - std::exchange(last_round_, loop_.now())).count();
  // One or two sightings say nothing.
  const double noise = 2.5 * static_cast<double>(interval_);
  latest_.clear();
  for (auto& set : candidates_) {
    for (auto& candidate : set) {
      if (candidate.reads > noise && seconds_ > 0) {
        latest_.push_back({candidate.name, candidate.hash, candidate.route, candidate.reads / seconds_,
                           candidate.writes / seconds_, candidate.reads / reads_});
      }
      candidate.reads *= fade_per_round;
      candidate.writes *= fade_per_round;
    }
  }
  std::ranges::sort(latest_, std::greater(), &PopularKey::reads_per_second);
  latest_.resize(std::min(latest_.size(), keys_reported));
  findings_.publish(latest_);

  reads_ *= fade_per_round;
  seconds_ *= fade_per_round;
  interval_ = 1 + static_cast<std::uint64_t>(std::exchange(requests_, 0)) / samples_per_round;
  until_sample_ = std::min(until_sample_, interval_);
  samples_ = 0;
  ++round_;
}

}  // namespace sluice::routing
