// The tables behind the keys, values and popularity, built before the clock starts.
#include "bench/load/dataset.h"

#include <cmath>
#include <numeric>
#include <random>

namespace sluice::bench {
namespace {

// The key at each of a million evenly spaced points of Zipf's distribution, so that a draw is one look-up.
std::vector<std::uint32_t> zipf_quantiles(std::uint32_t keys) {
  constexpr double exponent = 0.99;
  constexpr double points = 1 << 20;
  std::vector<double> cumulative(keys);
  for (std::uint32_t key = 0; key < keys; ++key) cumulative[key] = std::pow(key + 1, -exponent);
  std::partial_sum(cumulative.begin(), cumulative.end(), cumulative.begin());

  std::vector<std::uint32_t> quantiles;
  for (std::uint32_t key = 0; key < keys; ++key) {
    quantiles.resize(std::lround(points * cumulative[key] / cumulative.back()), key);
  }
  return quantiles;
}

}  // namespace

Dataset::Dataset(const LoadOptions& options)
    : stem_(options.key_size - tag_size, 'k'),
      filler_size_(options.value_size - tag_size),
      text_(filler_size_ + filler_offsets, '\0') {
  // Any byte may occur, line endings too. The default seed makes every run agree on the values.
  std::minstd_rand random;
  for (char& byte : text_) byte = static_cast<char>(random());
}

Chooser::Chooser(const LoadOptions& options)
    : popularity_(options.popularity), keys_(options.keys), state_(std::mt19937_64(options.seed)()) {
  if (popularity_ == Popularity::zipf) zipf_quantiles_ = zipf_quantiles(keys_);
}

}  // namespace sluice::bench
