// What a run counted and how long its requests took.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace sluice::bench {

using Clock = std::chrono::steady_clock;

struct Counts {
  std::uint64_t requests = 0;
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;   // of keys that the run may write
  std::uint64_t absent = 0;   // misses of keys that nothing writes
  std::uint64_t queries = 0;  // that a cache-aside client would have sent to its database
  std::uint64_t read_errors = 0;
  std::uint64_t write_errors = 0;

  // The members of a JSON object.
  std::string json() const;
};

// Buckets are under 1% wide at every magnitude.
class Latencies {
 public:
  void record(Clock::duration latency, std::uint64_t times);
  double microseconds_at(double quantile) const;

 private:
  static constexpr int precision_bits = 8;
  std::vector<std::uint64_t> buckets_ = std::vector<std::uint64_t>(64 << precision_bits);
  std::uint64_t total_ = 0;
};

struct Tally {
  Counts counts;
  Latencies latencies;
  std::vector<Counts> timeline;  // running totals at the end of each slice
  std::string first_error;

  std::string json(Clock::duration elapsed) const;
};

}  // namespace sluice::bench
