// A client with keys of its own, which sends each command both to a proxy and to one big server. The bytes
// that come back must be the same, up to the first error of the proxy's.
#pragma once

#include <fmt/core.h>

#include <memory>
#include <utility>
#include <vector>

#include "routing/core/log.h"
#include "tests/simulation/rig/world.h"
#include "tests/simulation/seeded/history.h"

namespace sluice::simulation {

class Witness {
 public:
  Witness(World& world, bool redis)
      : random_(world.scheduler.random),
        redis_(redis),
        server_(
            (redis ? make_model_redis : make_model_memcached)(world.scheduler, world.network, {"big", 1})),
        direct_(world.scheduler, world.network.connect("client", "big:1"),
                redis ? redis_spelling : memcached_spelling),
        proxied_(world.connect(world.proxies[0])) {
    if (redis && random_.percent(50)) send("HELLO 3");
    pairs_.clear();  // that reply describes the server
  }

  void burst() {
    static const std::vector<std::string> for_redis{
        "GET @",        "GET @",     "GET @",      "MGET @ @ @",  "SET @ 7",    "SET @ x NX",
        "MSET @ 1 @ 2", "DEL @ @",   "EXISTS @ @", "INCR @",      "APPEND @ 0", "STRLEN @",
        "HSET @ f 1",   "HGETALL @", "HGET @ f",   "EXPIRE @ 900"};
    static const std::vector<std::string> for_memcached{
        "get @",       "get @",      "get @ @ @", "set @ 5 0 1 7",    "add @ 0 0 1 x", "replace @ 0 0 1 3",
        "delete @",    "incr @ 1",   "mg @ v f",  "append @ 0 0 1 0", "ms @ 1 F2 4",   "md @",
        "touch @ 900", "gat 900 @ @"};
    for (std::size_t count = random_.between(1, 5); count != 0; --count) {
      std::string line;
      for (const char letter : random_.among(redis_ ? for_redis : for_memcached)) {
        line += letter == '@' ? fmt::format("own{}", random_.below(3)) : std::string(1, letter);
      }
      send(line);
    }
  }

  [[nodiscard]] bool idle() const { return proxied_.unanswered() + direct_.unanswered() == 0; }
  void close() { proxied_.close(); }

  void check() const {
    for (const auto& [seen, expected] : pairs_) {
      if (seen->status == Exchange::Status::lost || seen->bytes.find("sluice") != std::string::npos) return;
      if (seen->bytes == expected->bytes) continue;
      throw Violation(
          fmt::format("transparent: one big server would answer otherwise\n  {}  {} -> {}, not {}",
                      moment(seen->sent_at), describe(seen->command), log::printable(seen->bytes),
                      log::printable(expected->bytes)),
          "own");
    }
  }

 private:
  void send(std::string_view line) {
    pairs_.emplace_back(&proxied_.send(raw(line)), &direct_.send(raw(line)));
  }

  Random& random_;
  const bool redis_;
  std::unique_ptr<ModelServer> server_;
  ScriptedClient direct_;
  ScriptedClient& proxied_;
  std::vector<std::pair<const Exchange*, const Exchange*>> pairs_;
};

}  // namespace sluice::simulation
