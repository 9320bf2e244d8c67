// The requests that one connection has in flight, and the check of every reply against its key.
#pragma once

#include <cstdint>
#include <vector>

#include "bench/load/codec.h"
#include "bench/load/tally.h"

namespace sluice::bench {

// What all connections share.
struct Workload {
  const LoadOptions& options;
  Dataset dataset;
  Chooser chooser;
  std::unique_ptr<Codec> codec;
  Tally tally;

  explicit Workload(const LoadOptions& load_options);
};

class Batch {
 public:
  explicit Batch(Workload& workload) : workload_(workload) {}

  void draw(Buffer& output, std::size_t requests);
  // Writes the keys that the last batch missed, as a cache-aside client does.
  void fill_misses(Buffer& output);
  bool has_misses() const { return !missed_.empty(); }

  // Consumes the whole tokens in `input`. Returns false on an error reply, and throws on a wrong one.
  bool check(Buffer& input);
  bool done() const { return next_request_ == requests_.size(); }
  // Counts the unanswered requests as errors.
  void abandon();

 private:
  void reset();
  void accept(const Token& token, Expectation& expected);
  void accept_hit(const Token& token, Expectation& expected);
  void count_miss(Expectation& expected);

  Workload& workload_;
  std::vector<Expectation> requests_;  // each counts down as its reply arrives
  std::vector<std::uint32_t> keys_;    // of all the reads, in order
  std::vector<std::uint32_t> missed_;
  std::size_t next_request_ = 0;
  std::size_t next_key_ = 0;
};

}  // namespace sluice::bench
