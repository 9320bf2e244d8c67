// One connection to a Memcached server: logs in, merges neighbouring gets, and cuts the replies apart.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "proxy/pipeline/protocol.h"

namespace sluice::memcached {

class Codec final : public pipeline::Codec {
 public:
  explicit Codec(pipeline::ConnectionSettings settings) : settings_(std::move(settings)) {}

  pipeline::Greeting greet(const routing::Reply* previous) override;
  void encode(pipeline::RequestQueue& unsent, pipeline::RequestQueue& sent,
              pipeline::Output& output) override;
  Decoded decode(pipeline::Input& input, routing::Request* oldest, Bytes& push) override;
  void skip_reply() override { progress_.over_limit = true; }

 private:
  // What is known of the oldest request's reply so far.
  struct Progress {
    std::size_t parsed = 0;    // bytes at the front of the input
    std::size_t skipping = 0;  // bytes still to be thrown away
    std::uint32_t ends = 0;
    std::optional<routing::Outcome> outcome;
    bool over_limit = false;
  };

  // Each of these reads one more line, and returns nothing if the reply goes on after it.
  using Step = std::optional<Decoded>;
  Step read_value(pipeline::Input& input, routing::Request& request, std::string_view key, std::size_t size);
  Step read_end(pipeline::Input& input, routing::Request& request, std::string_view line);
  Step read_meta(pipeline::Input& input, routing::Request& request, std::string_view line);
  Step read_status(pipeline::Input& input, routing::Request& request, std::string_view line);
  Step accept(pipeline::Input& input, std::size_t size);
  Decoded finish(pipeline::Input& input, routing::Request& request, std::size_t trailer = 0);

  pipeline::ConnectionSettings settings_;
  Progress progress_;
  routing::Reply error_;  // of one of the commands that make up the oldest request
  bool logging_in_ = false;
  bool speaks_meta_ = true;
  bool negates_lifetimes_ = false;
};

}  // namespace sluice::memcached
