// A read takes more memory once it has missed or failed, which is after the proxy found room for it.
#include <fmt/format.h>

#include "tests/simulation/cases/both_protocols.h"

namespace sluice::simulation {
namespace {

SLUICE_SUITE_FOR_BOTH_PROTOCOLS(Memory);

Proxy& add_small_proxy(World& world, std::string_view policies) {
  Proxy& proxy = world.add_proxy(fmt::format(R"(
limits: {{memory: 32MiB}}
pools:
  main: {{protocol: "${{PROTOCOL}}", data: cache, servers: ["main:1"], timeout: 200ms, health: {{failures: 1}}}}
  side: {{protocol: "${{PROTOCOL}}", data: cache, servers: ["side:1"]}}
listeners: {{app: {{listen: "127.0.0.1:1", routes: [{{pool: main, {}}}]}}}})",
                                             policies));
  proxy.origin = [](const std::string& key) { return routing::Fetched{routing::Fetched::ok, key}; };
  proxy.origin_delay = 400ms;
  world.server("side").pause();
  return proxy;
}

Command wide_read() {
  std::vector<std::string> keys(500);
  for (std::size_t index = 0; index < keys.size(); ++index) keys[index] = std::to_string(index);
  return get_many(std::move(keys));
}

// All the reads are let in before the first of them is answered.
void expect_reads_to_fit(World& world, const Proxy& proxy) {
  world.server("main").pause();
  for (int client = 0; client < 100 && memory::in_use() < proxy.plan().budget.buffers / 3 * 2; ++client) {
    world.connect(proxy).send(wide_read());
    world.advance(1ms);
  }
  if (!proxy.table().listeners.front().routes.front().failover) world.server("main").resume();
  const auto overflows = [&] { return memory::in_use() > proxy.plan().budget.buffers; };
  EXPECT_FALSE(world.run_until(overflows, 300ms)) << memory::in_use();
}

TEST_P(Memory, HoldsWhileMissesWaitForAnOrigin) {
  expect_reads_to_fit(world, add_small_proxy(world, "origin: {url: 'http://origin/{key}'}"));
}

TEST_P(Memory, HoldsWhileMissesWaitForAWarmPool) {
  expect_reads_to_fit(world, add_small_proxy(world, "warm_up: {from: side}"));
}

TEST_P(Memory, HoldsWhileMissesWaitForAFill) {
  expect_reads_to_fit(world, add_small_proxy(world, "coalesce: {}"));
}

TEST_P(Memory, HoldsWhileFailedReadsWaitForAGutter) {
  expect_reads_to_fit(world, add_small_proxy(world, "failover: {gutter: side}"));
}

TEST_P(Memory, AModestClientStillGetsItsLoadWhileItIsTight) {
  Proxy& proxy = add_small_proxy(world, "origin: {url: 'http://origin/{key}'}");
  const auto pressure = static_cast<std::int64_t>(proxy.plan().budget.buffers / 5 * 4);
  memory::charge(pressure);
  EXPECT_EQ(world.connect(proxy).call(get("k")), "k");
  memory::charge(-pressure);
}

TEST_P(Memory, AFillIsDroppedWhenThereWasNoRoomToGuardIt) {
  const std::string_view policy = "coalesce: {scope: fleet, drop_stale_fills: true}";
  Proxy& proxy = add_small_proxy(world, policy);
  ScriptedClient& reader = world.connect(proxy);
  ScriptedClient& deleter = world.connect(add_small_proxy(world, policy));
  const auto pressure = static_cast<std::int64_t>(proxy.plan().budget.buffers / 16 * 15);
  memory::charge(pressure);
  EXPECT_EQ(reader.call(get("k")), "-");
  memory::charge(-pressure);
  deleter.call(del("k"));
  reader.call(set("k", "old"));
  EXPECT_EQ(deleter.call(get("k")), "-");
}

TEST_P(Memory, AClientsWindowCountsTheKeysOfItsWideReads) {
  Proxy& proxy = add_small_proxy(world, "failover: {}");
  ScriptedClient& client = world.connect(proxy);
  // The window opens as replies turn out to be small.
  for (int read = 0; read < 50; ++read) client.call(get("k"));
  world.server("main").pause();
  for (int read = 0; read < 60; ++read) client.send(wide_read());
  world.advance(10ms);
  EXPECT_FALSE(proxy.plan().budget.is_tight());
  world.server("main").resume();
  EXPECT_EQ(client.call(get("k")), "-");
}

}  // namespace
}  // namespace sluice::simulation
