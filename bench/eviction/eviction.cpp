#include "bench/eviction/eviction.h"

#include <fmt/format.h>

#include <vector>

#include "bench/eviction/s3_fifo.h"
#include "bench/load/dataset.h"
#include "routing/algorithms/doorkeeper.h"
#include "routing/algorithms/sieve.h"
#include "routing/core/versions.h"

namespace sluice::bench {
namespace {

constexpr std::uint32_t trace_keys = 100'000;
constexpr std::size_t trace_length = 2'000'000;
constexpr std::size_t scan_length = 50'000;
constexpr std::size_t scan_period = 4 * scan_length;
constexpr Duration time_per_read = 10us;

using Trace = std::vector<std::uint64_t>;

Trace make_trace(bool scans) {
  LoadOptions options;
  options.popularity = Popularity::zipf;
  options.keys = trace_keys;
  Chooser chooser(options);
  Trace trace(trace_length);
  for (std::size_t step = 0; step < trace.size(); ++step) {
    const bool scanning = scans && step % scan_period < scan_length;
    trace[step] = routing::hash_key(std::to_string(scanning ? trace_keys + step : chooser.next_key()));
  }
  return trace;
}

// The near cache's own Sieve, with room for a number of entries.
class CountedSieve {
 public:
  explicit CountedSieve(std::size_t entries) : sieve_(entries * entry_size()) {}
  bool find(std::uint64_t key) { return sieve_.find(key) != nullptr; }
  void insert(std::uint64_t key) { sieve_.insert(key, true, 0); }
  [[nodiscard]] bool full() const { return sieve_.full(); }

 private:
  static std::size_t entry_size() {
    routing::Sieve<bool> sample(1 << 20);
    sample.insert(0, true, 0);
    return sample.size();
  }

  routing::Sieve<bool> sieve_;
};

// "HITS / FILLS", as shares of the second half of the trace.
template <class Cache>
std::string replay(const Trace& trace, std::size_t entries, bool guarded) {
  Cache cache(entries);
  routing::Doorkeeper doorkeeper(entries);
  TimePoint now;
  double hits = 0;
  double fills = 0;
  for (std::size_t step = 0; step < trace.size(); ++step, now += time_per_read) {
    if (step == trace.size() / 2) hits = fills = 0;
    if (cache.find(trace[step])) {
      ++hits;
    } else if (!guarded || doorkeeper.admits(trace[step], now, 1s, cache.full())) {
      ++fills;
      cache.insert(trace[step]);
    }
  }
  const double percent = static_cast<double>(trace.size()) / 2 / 100;
  return fmt::format("{:.1f} / {:.1f}", hits / percent, fills / percent);
}

}  // namespace

void compare_evictions() {
  fmt::print("| Trace | Entries | SIEVE + doorkeeper | SIEVE | S3-FIFO | S3-FIFO + doorkeeper |\n");
  fmt::print("|---|--:|--:|--:|--:|--:|\n");
  for (const bool scans : {false, true}) {
    const Trace trace = make_trace(scans);
    for (const std::size_t entries : {1'000, 10'000, 50'000}) {
      fmt::print("| {} | {} | {} | {} | {} | {} |\n", scans ? "Zipf with scans" : "Zipf", entries,
                 replay<CountedSieve>(trace, entries, true), replay<CountedSieve>(trace, entries, false),
                 replay<S3Fifo>(trace, entries, false), replay<S3Fifo>(trace, entries, true));
    }
  }
}

}  // namespace sluice::bench
