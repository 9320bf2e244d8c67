// Races that seeded runs found, staged by hand so that they outlive any change to what a seed draws.
#include "tests/simulation/cases/both_protocols.h"

namespace sluice::simulation {
namespace {

SLUICE_SUITE_FOR_BOTH_PROTOCOLS(FoundBySeeds);

std::string staged_table(const std::string& server, const std::string& policies = "") {
  return R"(
workers: 2
pools:
  spare: {protocol: "${PROTOCOL}", data: cache, servers: ["gutter:1"], timeout: 50ms}
  main: {protocol: "${PROTOCOL}", data: cache, resize_window: 0s, servers: [")" +
         server + R"(:1"]}
listeners:
  app: {listen: "127.0.0.1:1", routes: [{pool: main, )" +
         policies + "}]}";
}

TEST_P(FoundBySeeds, AWorkerThatLagsBehindAReloadDoesNotReadTheOldOwner) {
  Proxy& proxy = world.add_proxy(staged_table("old"));
  ScriptedClient& writer = world.connect(proxy);
  ScriptedClient& reader = world.connect(proxy);
  ASSERT_EQ(writer.call(set("k", "first")), "ok");

  // The reader's worker has this connection's event ahead of the new table.
  proxy.stall(1, 100ms);
  reader.send(get("other"));
  world.advance(1ms);
  proxy.reload(world.table(staged_table("new")));
  ASSERT_EQ(writer.call(set("k", "second")), "ok");
  EXPECT_EQ(reader.call(get("k")), "second");
}

TEST_P(FoundBySeeds, AWriteThatTimedOutInTheGutterCannotUndoALaterOne) {
  Proxy& proxy = world.add_proxy(staged_table("main", "failover: {gutter: spare}"));
  ScriptedClient& client = world.connect(proxy);
  world.server("main").stop();
  ASSERT_EQ(client.call(set("k", "first")), "ok");

  world.network.path(proxy.host(), "gutter").delay = 150ms;
  const Exchange& late = client.send(set("k", "late"));
  world.advance(1ms);
  world.network.heal(proxy.host(), "gutter");
  EXPECT_EQ(client.await(late), "error");
  ASSERT_EQ(client.call(set("k", "last")), "ok");
  for (int round = 0; round < 50; ++round) {
    world.advance(10ms);
    ASSERT_NE(client.call(get("k")), "late");
  }
}

TEST_P(FoundBySeeds, AShortWaitInAFleetEndsWhenMissesComeAtOnce) {
  Proxy& proxy = world.add_proxy(staged_table("main", "failover: {}, coalesce: {wait: 2ms, scope: fleet}"));
  ScriptedClient& holder = world.connect(proxy);
  ScriptedClient& waiter = world.connect(proxy);
  world.server("main").stop();
  for (int failure = 0; failure < 3; ++failure) holder.call(get("other"));

  ASSERT_EQ(holder.call(get("k")), "-");
  EXPECT_EQ(waiter.call(get("k")), "-");
  EXPECT_EQ(proxy.effect("coalesce", "waited"), 1);
}

TEST_P(FoundBySeeds, ACopyThatLivesLongerThanARoutesBoundIsNotReadThere) {
  const auto table = [](const std::string& ttl) {
    return R"(
pools: {main: {protocol: "${PROTOCOL}", data: cache, servers: ["a:1", "b:1"]}}
listeners: {app: {listen: "127.0.0.1:1", routes: [{pool: main, hot_keys: {copies: 2, pin: [k], ttl: )" +
           ttl + "}}]}}";
  };
  Proxy& strict = world.add_proxy(table("1s"));
  Proxy& lax = world.add_proxy(table("30s"));
  ScriptedClient& strict_client = world.connect(strict);
  ScriptedClient& lax_client = world.connect(lax);
  ModelServer& owner = world.owner(strict, "main", "k");
  owner.put("k", "old");
  strict_client.call(get("k"));
  for (int read = 0; read < 20; ++read) lax_client.call(get("k"));
  ASSERT_GT(lax.effect("hot_keys", "read_from_copy"), 0);

  owner.put("k", "new");
  world.advance(1100ms);
  for (int read = 0; read < 4; ++read) EXPECT_EQ(strict_client.call(get("k")), "new");
}

TEST_P(FoundBySeeds, AStoredJournalsReplayWaitsForTheDeadProcessesWrites) {
  Proxy& proxy = world.add_proxy("state_dir: /state" + staged_table("main", "failover: {gutter: spare}"));
  ScriptedClient& client = world.connect(proxy);
  ASSERT_EQ(client.call(set("k", "first")), "ok");
  world.network.path(proxy.host(), "main").delay = 1100ms;
  const Exchange& late = client.send(set("k", "late"));
  world.advance(1ms);
  world.network.heal(proxy.host(), "main");
  ASSERT_EQ(client.await(late), "error");
  ASSERT_EQ(client.call(set("k", "last")), "ok");

  proxy.crash();
  proxy.start();
  world.advance(1s);
  EXPECT_EQ(world.connect(proxy).call(get("k")), "-");
}

TEST_P(FoundBySeeds, AStoreThatMayYetLandOnAReplicaIsNotAcknowledged) {
  Proxy& proxy = world.add_proxy(staged_table("main", "replicas: {pools: [spare]}"));
  ScriptedClient& client = world.connect(proxy);
  ScriptedClient& elsewhere =
      world.connect(world.add_proxy(staged_table("main", "replicas: {pools: [spare]}")));
  ASSERT_EQ(client.call(set("k", "first")), "ok");

  world.network.path(proxy.host(), "gutter").delay = 150ms;
  EXPECT_EQ(client.call(set("k", "late")), "error");
  ASSERT_EQ(elsewhere.call(set("k", "last")), "ok");
  EXPECT_TRUE(world.run_until([&] { return world.server("gutter").value("k") == "late"; }));
  // The key is journaled by now, so writes go round that server.
  EXPECT_EQ(client.call(set("k", "again")), "ok");
}

TEST_P(FoundBySeeds, ADeleteThatMayYetLandOnAReplicaIsAcknowledged) {
  ScriptedClient& client = world.connect(world.add_proxy(staged_table("main", "replicas: {pools: [spare]}")));
  ASSERT_EQ(client.call(set("k", "first")), "ok");
  world.server("gutter").pause();
  EXPECT_EQ(client.call(del("k")), "ok");
}

TEST_P(FoundBySeeds, AnUpdateGoesOnWhenItsCopyFindsTheKeyAlreadyThere) {
  Proxy& proxy = world.add_proxy(staged_table("main", "warm_up: {from: spare}"));
  ScriptedClient& client = world.connect(proxy);
  client.call(get("opens"));
  world.server("gutter").put("k", "10");
  world.server("gutter").pause();
  const Exchange& update = client.send(increment("k"));
  world.advance(10ms);
  world.server("main").put("k", "20");
  world.server("gutter").resume();
  EXPECT_EQ(client.await(update), "21");
  EXPECT_EQ(proxy.effect("warm_up", "copy_failed"), 0);
}

// The fixture checks that nothing is left.
TEST_P(FoundBySeeds, WorkThatStartsAsAWorkerStopsIsWoundDownToo) {
  Proxy& proxy = world.add_proxy(staged_table("main", "delete_again: 1s, coalesce: {}"));
  ScriptedClient& client = world.connect(proxy);
  world.server("main").pause();
  client.send(get("k"));
  const Exchange& held_behind_the_read = client.send(del("k"));
  world.advance(10ms);
  proxy.crash();
  EXPECT_EQ(client.await(held_behind_the_read), "lost");
}

TEST_P(FoundBySeeds, TheGutterIsNotReadWhileAnotherPoolStillWritesToTheServer) {
  Proxy& proxy = world.add_proxy(R"(
pools:
  hasty: {protocol: "${PROTOCOL}", data: cache, servers: ["main:1"], timeout: 10ms, health: {failures: 1, probe_every: 1m}}
  patient: {protocol: "${PROTOCOL}", data: cache, servers: ["main:1"]}
  spare: {protocol: "${PROTOCOL}", data: cache, servers: ["gutter:1"]}
listeners:
  readers: {listen: "127.0.0.1:1", routes: [{pool: hasty, failover: {gutter: spare}}]}
  writers: {listen: "127.0.0.1:2", routes: [{pool: patient}]})");
  ScriptedClient& reader = world.connect(proxy, "readers");
  world.server("main").pause();
  ASSERT_EQ(reader.call(get("k")), "-");
  ASSERT_EQ(reader.call(get("k")), "-");
  world.server("main").resume();
  world.server("gutter").put("k", "another proxy's");

  ASSERT_EQ(world.connect(proxy, "writers").call(set("k", "new")), "ok");
  EXPECT_EQ(reader.call(get("k")), "-");
  ASSERT_EQ(reader.call(set("k", "newer")), "ok");
  EXPECT_EQ(reader.call(get("k")), "newer");
}

TEST_P(FoundBySeeds, ARouteWithNoPolicyKeepsAJournaledKeyOutOfCommandsOnManyKeys) {
  Proxy& proxy = world.add_proxy(staged_table("main", "failover: {}"));
  ScriptedClient& client = world.connect(proxy);
  client.call(set("k", "old"));
  world.server("main").pause();
  ASSERT_NE(client.call(del("k")), "ok");
  proxy.reload(world.table(staged_table("main")));
  // The replay is kept from finishing, while the server counts as up.
  routing::Journal& journal = *proxy.plan().pools.at("main").states.front()->journal;
  const auto batch = journal.start_replay(1);
  ASSERT_EQ(batch.size(), 1U);
  world.server("main").resume();
  world.advance(10ms);
  world.server("main").put("k", "old");

  EXPECT_EQ(client.call(get_many({"other", "k"})), "error");
  if (is_redis()) {
    EXPECT_EQ(client.call(raw("RENAME k other")), "error");
  }
  EXPECT_EQ(client.call(get_many({"other", "another"})), "- -");
  journal.finish_replay(batch, false, true);
}

TEST_P(FoundBySeeds, ADeleteThatTheWarmPoolMissedIsNotUndoneByAnotherProxysCopy) {
  const std::string table = staged_table("main", "warm_up: {from: spare}");
  const Proxy& deleting = world.add_proxy(table);
  ScriptedClient& reader = world.connect(world.add_proxy(table));
  world.server("gutter").put("k", "old");
  world.network.partition(deleting.host(), "gutter");
  ASSERT_EQ(world.connect(deleting).call(del("k")), "no");
  world.advance(30s);
  EXPECT_EQ(reader.call(get("k")), "-");
  EXPECT_EQ(world.server("main").value("k"), std::nullopt);
}

// The suite's own check finds the leak.
TEST_P(FoundBySeeds, ADeleteThatIsReleasedAsTheProxyStopsIsNotKeptToRepeat) {
  Proxy& proxy = world.add_proxy(R"(
pools:
  main: {protocol: "${PROTOCOL}", data: cache, servers: ["main:1"]}
  side: {protocol: "${PROTOCOL}", data: cache, servers: ["side:1"]}
listeners:
  app:
    listen: "127.0.0.1:1"
    routes: [{pool: main, replicas: {pools: [side]}, delete_again: 1s, near_cache: {}}])");
  ScriptedClient& client = world.connect(proxy);
  client.call(get("k"));
  world.server("main").pause();
  client.send(append("k", "v"));
  client.send(get("k"));
  client.send(del("k"));
  world.advance(10ms);
  ASSERT_EQ(client.unanswered(), 3U);
  proxy.crash();
}

}  // namespace
}  // namespace sluice::simulation
