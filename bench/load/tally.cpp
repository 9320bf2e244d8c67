// Latency buckets, and the JSON that the runner reads.
#include "bench/load/tally.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace sluice::bench {

std::string Counts::json() const {
  return fmt::format(R"("requests":{},"hits":{},"misses":{},"absent":{},"queries":{},)"
                     R"("read_errors":{},"write_errors":{})",
                     requests, hits, misses, absent, queries, read_errors, write_errors);
}

// A bucket's number is like a floating-point number: how far the value was shifted, then its top bits.
void Latencies::record(Clock::duration latency, std::uint64_t times) {
  const auto nanoseconds = static_cast<std::uint64_t>(std::chrono::nanoseconds(latency).count());
  const std::uint64_t shift = std::bit_width(nanoseconds >> precision_bits);
  buckets_[(shift << precision_bits) + (nanoseconds >> shift)] += times;
  total_ += times;
}

double Latencies::microseconds_at(double quantile) const {
  const auto rank = static_cast<std::uint64_t>(std::ceil(quantile * static_cast<double>(total_)));
  int bucket = 0;
  for (auto seen = buckets_[0]; seen < rank;) seen += buckets_[++bucket];
  return std::ldexp((bucket % (1 << precision_bits)) + 0.5, bucket >> precision_bits) / 1000;
}

std::string Tally::json(Clock::duration elapsed) const {
  std::vector<std::string> slices(timeline.size());
  std::ranges::transform(timeline, slices.begin(),
                         [](const Counts& slice) { return "{" + slice.json() + "}"; });
  return fmt::format(R"({{"counts":{{{}}},"seconds":{},"p50":{},"p99":{},"p999":{},"timeline":[{}]}})",
                     counts.json(), std::chrono::duration<double>(elapsed).count(),
                     latencies.microseconds_at(0.5), latencies.microseconds_at(0.99),
                     latencies.microseconds_at(0.999), fmt::join(slices, ","));
}

}  // namespace sluice::bench
