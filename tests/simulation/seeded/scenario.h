// What a seed stands for: route tables, the shape of the traffic, and a schedule of faults.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/table.h"
#include "tests/simulation/rig/scheduler.h"

namespace sluice::simulation {

struct Fault {
  enum class Kind : std::uint8_t {
    // These may cost no request.
    reload,
    hiccup,  // a worker loses its processor for a moment
    evict,
    // These may.
    partition,  // between one proxy and a server
    outage,     // between every proxy and a server
    deafness,   // a server's replies are held up, while requests still reach it
    delay,      // requests stay under way, and arrive even after their connection was given up
    reset,
    pause,
    restart,
    stall,  // a worker loses its processor for long
    crash,
  };

  Kind kind;
  Duration at;
  Duration lasts;
  std::size_t proxy;
  std::string server;

  [[nodiscard]] bool harmless() const { return kind <= Kind::evict; }
};

struct Scenario {
  explicit Scenario(Random& random);

  [[nodiscard]] bool has(Fault::Kind kind) const;
  // Nothing happens that could make a server seem down.
  [[nodiscard]] bool calm() const;
  [[nodiscard]] std::string describe() const;

  config::Protocol protocol;
  std::size_t proxies;
  std::size_t workers;
  std::size_t clients;
  std::size_t write_percent;
  Duration timeout;
  Duration length;
  bool resizes;
  bool expiring_writes;
  bool origin;
  bool direct_writes;  // some go straight to a server
  bool hoarder;        // a client asks for far more than the memory limit, and reads nothing
  std::vector<std::string> keys;
  std::vector<std::string> tables;  // the first, then one for each reload
  std::vector<Fault> faults;
};

}  // namespace sluice::simulation
