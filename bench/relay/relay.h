// The two programs that stand between the load generator and the servers. Both use loopback ports, choose
// their own and print them on one line, and run until they are killed.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace sluice::bench {

// Shards reads and writes over `servers` and does nothing else: the floor for a proxy's cost.
void run_forwarder(const std::vector<std::uint16_t>& servers, bool speaks_redis);

// Listens once for each of `servers`, and holds every reply back for `delay`.
void run_delay_relay(const std::vector<std::uint16_t>& servers, std::chrono::microseconds delay);

}  // namespace sluice::bench
