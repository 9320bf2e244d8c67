// Requests that were read together are answered together, unless one of them is slow.
#include "tests/simulation/cases/both_protocols.h"

namespace sluice::simulation {
namespace {

SLUICE_SUITE_FOR_BOTH_PROTOCOLS(Batch);

Proxy& add_proxy_with_a_slow_route(World& world) {
  return world.add_proxy(R"(
pools:
  quick: {protocol: "${PROTOCOL}", servers: ["quick:1"]}
  slow: {protocol: "${PROTOCOL}", servers: ["slow:1"]}
listeners: {app: {listen: "127.0.0.1:1", routes: [{pool: quick}, {prefix: slow, pool: slow}]}})");
}

// How long a read takes when a read for a paused server is sent `gap` after it.
Duration time_ahead_of_a_slow_read(World& world, Duration gap) {
  ScriptedClient& client = world.connect(add_proxy_with_a_slow_route(world));
  client.call(get("k"));
  world.server("slow").pause();
  const TimePoint sent = world.now();
  const Exchange& read = client.send(get("k"));
  if (gap != 0s) world.advance(gap);
  client.send(get("slow"));
  EXPECT_EQ(client.await(read), "-");
  world.server("slow").resume();
  return world.now() - sent;
}

TEST_P(Batch, WaitsAMillisecondForItsSlowestRequest) {
  const Duration together = time_ahead_of_a_slow_read(world, 0s);
  const Duration apart = time_ahead_of_a_slow_read(world, 10us);
  EXPECT_EQ(std::chrono::round<std::chrono::milliseconds>(together - apart), 1ms);
}

}  // namespace
}  // namespace sluice::simulation
