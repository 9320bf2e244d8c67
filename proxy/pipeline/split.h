// Splits a multi-key command into parts, and runs them: one part per shard where the route has no policy,
// and one per key where it has.
#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <string_view>

#include "proxy/pipeline/client.h"
#include "routing/core/ask.h"
#include "routing/core/task.h"

namespace sluice::pipeline {

class Split final : routing::Together {
 public:
  struct Part {
    routing::Request request;  // the session fills in `bytes` and the traits, and `key` where `alone`
    routing::Route* route = nullptr;
    routing::Shard shard;
    bool alone = false;  // one key on its way through policies, so it must look like a single-key command
    std::uint32_t keys = 0;
    std::size_t cursor = 0;  // for the session, while it builds the request and reads the reply
  };
  struct Key {
    std::uint32_t part = 0;
    routing::RouteCounters* counters = nullptr;

    void count(bool hit) const { (hit ? counters->hits : counters->misses).add(); }
  };

  // `call.kind` and `call.lane` are set, and the parts inherit them.
  Split(Client& client, Call& call, std::size_t key_count);
  ~Split() override;

  // Adds the next key. Once that has failed nothing will be sent, and `failure` says why.
  bool add(std::string_view key);
  [[nodiscard]] const Vector<Key>& keys() const { return keys_; }
  [[nodiscard]] Vector<Part>& parts() { return parts_; }

  // Sends every part and waits for the replies; false if nothing was sent. The call must be the newest.
  Task<bool> run();
  // The reason why the command as a whole has failed, if it has: the first part that did not succeed.
  [[nodiscard]] std::optional<routing::Reply> failure() const;
  [[nodiscard]] std::size_t reply_bytes() const { return reply_bytes_; }

 private:
  void receive(routing::Request& request) override;
  [[gnu::cold]] bool refuse(routing::Reply reason);
  [[nodiscard]] std::uint32_t next_part() const { return static_cast<std::uint32_t>(parts_.size()); }
  std::uint32_t part_for(routing::Shard shard);
  [[gnu::noinline]] bool add_part(routing::Shard shard, routing::Entrance& entrance);

  Client& client_;
  Call& call_;
  Vector<Key> keys_;
  Vector<Part> parts_;
  // By a shard's hash, and counted from 1. A shard that finds its place taken goes into the map.
  std::array<std::uint32_t, 64> part_numbers_{};
  boost::unordered_flat_map<std::pair<routing::Server*, std::uint32_t>, std::uint32_t> displaced_parts_;
  std::optional<routing::Reply> refusal_;
  std::size_t charged_for_parts_ = 0;
  std::size_t reply_bytes_ = 0;
};

}  // namespace sluice::pipeline
