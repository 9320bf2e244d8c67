// The fleet policies, in orders of events that real servers cannot be made to keep.
#include <fmt/format.h>

#include <map>
#include <set>

#include "routing/core/web.h"
#include "tests/simulation/cases/both_protocols.h"

namespace sluice::simulation {
namespace {

SLUICE_SUITE_FOR_BOTH_PROTOCOLS(Fleet);

// The listener "bare" reaches the same server through a pool of another name, with no policy.
std::string fleet_table(std::string_view policies, std::string_view server = "a",
                        std::string_view window = "0s") {
  return fmt::format(R"(
workers: 2
limits: {{memory: 20MiB}}
pools:
  main: {{protocol: "${{PROTOCOL}}", data: cache, servers: ["{1}:1"], resize_window: {2}}}
  alias: {{protocol: "${{PROTOCOL}}", data: cache, servers: ["{1}:1"]}}
  side: {{protocol: "${{PROTOCOL}}", data: cache, servers: ["side:1"]}}
listeners:
  app: {{listen: "127.0.0.1:1", allow_flush: true, routes: [{{pool: main, {0}}}]}}
  bare: {{listen: "127.0.0.1:2", routes: [{{pool: alias}}]}})",
                     policies, server, window);
}

// No route may reach a replica alone, so this has no "bare".
std::string replicated_table() {
  const std::string table = fleet_table("replicas: {pools: [side]}");
  return table.substr(0, table.find("  bare:"));
}

// A proxy and a client on each of its workers.
struct TwoWorkers {
  TwoWorkers(World& world, const std::string& table, std::string_view second_listener = "app")
      : proxy(world.add_proxy(table)),
        first(world.connect(proxy, "app")),
        second(world.connect(proxy, second_listener)) {
    first.call(get("opens"));
    second.call(get("opens"));
  }
  Proxy& proxy;
  ScriptedClient& first;
  ScriptedClient& second;
};

TEST_P(Fleet, RateLimitEarnsTokensUpToTheBurst) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table("rate_limit: {per_second: 10, burst: 2}"));
  EXPECT_EQ(first.call(get("k")), "error");
  world.advance(100ms);
  EXPECT_EQ(second.call(get("k")), "-");
  EXPECT_EQ(first.call(get("k")), "error");
  world.advance(10s);
  EXPECT_EQ(first.call(get_many({"k", "l"})), "- -");
  EXPECT_EQ(second.call(get("k")), "error");
}

TEST_P(Fleet, TtlAppliesToWritesAndCopies) {
  auto [proxy, first, second] =
      TwoWorkers(world, fleet_table("ttl: {default: 10s, max: 20s}, warm_up: {from: side}"));
  world.server("side").put("copied", "v", 100s);
  first.call(set("endless", "v"));
  first.call(set("long", "v", 100s));
  world.advance(9s);
  EXPECT_EQ(first.call(get_many({"endless", "long", "copied"})), "v v v");
  world.advance(2s);
  EXPECT_EQ(first.call(get_many({"endless", "long"})), "- v");
  EXPECT_LE(world.server("a").ttl("long"), 9s);
  EXPECT_LE(world.server("a").ttl("copied").value_or(1h), 18s);
}

TEST_P(Fleet, ShadowIsScoredAndNeverWaitedFor) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table("shadow: {pool: side}"));
  world.server("a").put("k", "v");
  world.server("side").pause();
  const TimePoint start = world.now();
  EXPECT_EQ(first.call(get("k")), "v");
  EXPECT_LT(world.now() - start, 1ms);
  world.advance(500ms);
  world.server("side").resume();
  world.advance(10ms);
  EXPECT_EQ(proxy.effect("shadow", "real_hit"), 1);
  EXPECT_EQ(proxy.effect("shadow", "shadow_miss"), 3);
  EXPECT_GE(proxy.effect("shadow", "shadow_microseconds"), 500000);
}

TEST_P(Fleet, DeleteAgainFollowsTheNewestTableAndDoesNotHoldUpAReload) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table("delete_again: 5s"));
  first.call(del("k"));
  proxy.reload(world.table(fleet_table("", "b")));
  world.server("b").put("k", "lagging");
  world.advance(4s);
  EXPECT_EQ(proxy.shared().settled_generation, 2);
  EXPECT_EQ(first.call(get("k")), "lagging");
  world.advance(1100ms);
  EXPECT_EQ(first.call(get("k")), "-");
}

TEST_P(Fleet, DeleteAgainSendsTheOldestEarlyWhenItsQueueIsFull) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table("delete_again: 5s"));
  for (int number = 0; number < 1000; ++number)
    first.send(del(std::string(200, 'k') + std::to_string(number)));
  world.advance(1s);
  EXPECT_GT(proxy.effect("delete_again", "sent_early"), 0);
  world.advance(5s);
  EXPECT_EQ(proxy.effect("delete_again", "repeated"), 1000);
}

TEST_P(Fleet, ReplicasKeepOneCopyOfAKeyThatTwoWorkersStoreAtOnce) {
  auto [proxy, first, second] = TwoWorkers(world, replicated_table());
  const Exchange& one = first.send(set("k", "1"));
  EXPECT_EQ(second.call(set("k", "2")), "ok");
  EXPECT_EQ(first.await(one), "ok");
  const auto kept = world.server("a").value("k");
  EXPECT_TRUE(kept);
  EXPECT_FALSE(world.server("side").value("k"));
  EXPECT_EQ(first.call(set("k", "3")), "ok");
  EXPECT_EQ(world.server("side").value("k"), "3");
}

TEST_P(Fleet, AReadThatFailsOverDoesNotSeeItsClientsNextWrite) {
  auto [proxy, first, second] = TwoWorkers(world, replicated_table());
  first.call(set("k", "old"));
  world.server("a").pause();
  const Exchange& read = first.send(get("k"));
  first.call(set("k", "new"));
  EXPECT_EQ(read.text(), "old");
  ASSERT_EQ(first.call(set("k", "new")), "ok");
  world.server("a").resume();
  EXPECT_NE(second.call(get("k")), "old");
}

TEST_P(Fleet, ProxiesThatReadReplicasInDifferentOrdersGrantALockOnce) {
  const auto zoned = [](std::string_view near, std::string_view far) {
    return fmt::format(R"(
pools:
  east: {{protocol: "${{PROTOCOL}}", data: cache, servers: ["east:1"]}}
  west: {{protocol: "${{PROTOCOL}}", data: cache, servers: ["west:1"]}}
listeners: {{app: {{listen: "127.0.0.1:1", routes: [{{pool: {}, replicas: {{pools: [{}]}}}}]}}}})",
                       near, far);
  };
  ScriptedClient& in_east = world.connect(world.add_proxy(zoned("east", "west")));
  ScriptedClient& in_west = world.connect(world.add_proxy(zoned("west", "east")));
  EXPECT_EQ(in_west.call(add("lock", "west")), "ok");
  EXPECT_EQ(in_east.call(add("lock", "east")), "no");
  EXPECT_EQ(in_west.call(get("lock")), "west");
}

TEST(SentinelReplica, AnUpdateDoesNotGoOnWithoutItsHome) {
  World world;
  world.table(fleet_table(""));  // starts the server that the Sentinels name
  Proxy& proxy = world.add_proxy(R"(
pools:
  home: {protocol: redis, data: cache, sentinel: {addresses: ["sentinel:1"], masters: [master]}}
  near: {protocol: redis, data: cache, servers: ["near:1"]}
listeners: {app: {listen: "127.0.0.1:1", routes: [{pool: near, replicas: {pools: [home]}}]}})");
  proxy.memberships["home"] = {.members = {{{"a", 1}, "master"}}};
  proxy.reload(proxy.plan().table);
  world.advance(1ms);
  world.server("a").stop();
  ScriptedClient& client = world.connect(proxy);
  EXPECT_EQ(client.call(increment("counter")), "error");

  world.server("a").start();
  world.server("a").put("counter", "100");
  ASSERT_TRUE(world.run_until([&] { return !proxy.state("a").needs_recovery(); }));
  EXPECT_EQ(client.call(get("counter")), "100");
}

TEST_P(Fleet, AnotherProxysDeleteAtAnyMomentOfACopyWins) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table("warm_up: {from: side}"));
  ScriptedClient& elsewhere = world.connect(world.add_proxy(fleet_table("warm_up: {from: side}")));
  world.network.path(proxy.host(), "a").delay = 2ms;
  for (Duration lead = 0us; lead < 6ms; lead += 200us) {
    const std::string key = std::to_string(lead.count());
    world.server("side").put(key, "old");
    const Exchange& read = first.send(get(key));
    world.advance(lead);
    EXPECT_EQ(elsewhere.call(del(key)), "ok");
    first.await(read);
    EXPECT_EQ(elsewhere.call(get(key)), "-") << key;
  }
  EXPECT_GT(proxy.effect("warm_up", "copy_taken_back"), 0);
}

TEST_P(Fleet, OneOfTwoDeletesCountsAKeyWhereverItIs) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table("warm_up: {from: side}"));
  world.network.most_latency = 500us;
  for (int round = 0; round < 40; ++round) {
    world.server("side").put("k", "v");
    if (round % 2 == 0) world.server("a").put("k", "v");
    const Exchange& one = first.send(del("k"));
    const std::string other = second.call(del("k"));
    EXPECT_EQ((std::set{first.await(one), other}), (std::set<std::string>{"ok", "no"})) << round;
  }
}

TEST_P(Fleet, ADeleteAtAnyMomentOfACopyWins) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table("warm_up: {from: side}"), "bare");
  for (Duration lead = 0us; lead < 700us; lead += 25us) {
    world.server("side").put("k", "old");
    const Exchange& read = first.send(get("k"));
    world.advance(lead);
    second.call(del("k"));
    first.await(read);
    EXPECT_EQ(first.call(get("k")), "-") << lead.count();
  }
  EXPECT_GT(proxy.effect("warm_up", "copied"), 0);
}

TEST_P(Fleet, AFlushAtAnyMomentOfACopyWins) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table("warm_up: {from: side}"));
  for (Duration lead = 0us; lead < 700us; lead += 25us) {
    world.server("side").put("k", "old");
    const Exchange& read = first.send(get("k"));
    world.advance(lead);
    second.call(raw(is_redis() ? "FLUSHALL" : "flush_all"));
    first.await(read);
    EXPECT_EQ(first.call(get("k")), "-") << lead.count();
  }
}

TEST_P(Fleet, AFlushOfAnotherPoolCostsAnUpdateNoWarmValue) {
  Proxy& proxy = world.add_proxy(R"(
pools:
  main: {protocol: "${PROTOCOL}", data: cache, servers: ["a:1"]}
  side: {protocol: "${PROTOCOL}", data: cache, servers: ["side:1"]}
  other: {protocol: "${PROTOCOL}", servers: ["other:1"]}
listeners:
  app: {listen: "127.0.0.1:1", routes: [{pool: main, warm_up: {from: side}}]}
  other: {listen: "127.0.0.1:2", allow_flush: true, routes: [{pool: other}]})");
  ScriptedClient& client = world.connect(proxy, "app");
  ScriptedClient& flusher = world.connect(proxy, "other");
  world.server("side").put("k", "10");
  world.server("other").pause();
  const Exchange& flush = flusher.send(raw(is_redis() ? "FLUSHALL" : "flush_all"));
  world.advance(1ms);
  EXPECT_EQ(client.call(increment("k")), "error");
  world.server("other").resume();
  flusher.await(flush);
  EXPECT_EQ(client.call(increment("k")), "11");
}

TEST_P(Fleet, UpdatesThatMeetInAMoveAllCount) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table("warm_up: {from: side}"));
  for (Duration lead = 0us; lead < 700us; lead += 25us) {
    const std::string key = std::to_string(lead.count());
    world.server("side").put(key, "10");
    const Exchange& update = first.send(increment(key));
    world.advance(lead);
    second.send(increment(key));
    EXPECT_NE(second.call(get(key)), "-");
    first.await(update);
    EXPECT_EQ(first.call(get(key)), "12");
  }
}

TEST_P(Fleet, AMovedKeyWaitsForWritesUnderTheOldTable) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table("", "a", "10s"));
  first.call(set("k", "old"));
  world.network.path(proxy.host(), "a").delay = 100ms;
  const Exchange& write = first.send(set("k", "new"));
  world.advance(1ms);
  world.network.path(proxy.host(), "a").delay = 0ms;
  proxy.reload(world.table(fleet_table("", "b", "10s")));
  world.advance(1ms);
  second.call(get("k"));
  EXPECT_EQ(first.await(write), "ok");
  EXPECT_EQ(second.call(get("k")), "new");
  EXPECT_EQ(proxy.effect("handover", "delayed"), 1);
}

TEST_P(Fleet, OriginLoadsOnceAndRemembersOnlyValuesAndAbsences) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table(""));
  std::map<std::string, int> loads;
  proxy.origin = [&loads](const std::string& key) {
    ++loads[key];
    if (key == "broken") return routing::Fetched{500};
    return key == "absent" ? routing::Fetched{routing::Fetched::not_found}
                           : routing::Fetched{routing::Fetched::ok, "loaded"};
  };
  proxy.origin_delay = 20ms;
  proxy.reload(world.table(fleet_table("origin: {url: 'http://origin/{key}', ttl: 60s, negative_ttl: 5s}")));
  world.advance(100ms);

  const Exchange& together = first.send(get("k"));
  EXPECT_EQ(second.call(get("k")), "loaded");
  EXPECT_EQ(first.await(together), "loaded");
  for (ScriptedClient* client : {&first, &second}) {
    EXPECT_EQ(client->call(get("k")), "loaded");
    EXPECT_EQ(client->call(get("absent")), "-");
    EXPECT_EQ(client->call(get("broken")), "error");
  }
  EXPECT_EQ(loads, (std::map<std::string, int>{{"absent", 1}, {"broken", 2}, {"k", 1}}));
  first.call(del("absent"));
  EXPECT_EQ(second.call(get("absent")), "-");
  EXPECT_EQ(loads["absent"], 2);
}

TEST_P(Fleet, ARememberedAbsenceHidesNoValueStoredElsewhere) {
  Proxy& proxy = world.add_proxy(fleet_table("origin: {url: 'http://origin/{key}', negative_ttl: 1h}"));
  proxy.origin = [](const std::string& /*key*/) { return routing::Fetched{routing::Fetched::not_found}; };
  ScriptedClient& client = world.connect(proxy);
  ASSERT_EQ(client.call(get("k")), "-");
  world.server("a").put("k", "v");
  EXPECT_EQ(client.call(get("k")), "v");
}

TEST_P(Fleet, AReadOfManyKeysTakesTurnsAtTheOriginWithinItsTimeOut) {
  Proxy& proxy =
      world.add_proxy(fleet_table("origin: {url: 'http://origin/{key}', concurrency: 2, timeout: 1s}"));
  proxy.origin = [](const std::string& key) { return routing::Fetched{routing::Fetched::ok, key}; };
  proxy.origin_delay = 400ms;
  ScriptedClient& client = world.connect(proxy);
  const Exchange& read = client.send(get_many({"a", "b", "c", "d", "e"}));
  world.advance(100ms);
  EXPECT_EQ(world.connect(proxy).call(get("excess")), "error");
  EXPECT_EQ(client.await(read), "a b c d e");
  EXPECT_GE(read.answered_at - read.sent_at, 3 * proxy.origin_delay);

  EXPECT_EQ(client.call(get_many({"1", "2", "3", "4", "5", "6", "7", "8", "9"})), "error");
  EXPECT_EQ(proxy.effect("origin", "shed"), 4);
  EXPECT_EQ(client.call(get_many({"7", "8", "9"})), "7 8 9");
}

std::string stored_table(std::string_view server) {
  return "state_dir: /state" + fleet_table("", server, "1m");
}

TEST_P(Fleet, AWindowOutlastsARestartAndEndsOnTime) {
  auto [proxy, first, second] = TwoWorkers(world, stored_table("a"));
  for (const char* key : {"kept", "deleted", "late"}) first.call(set(key, "old"));
  proxy.reload(world.table(stored_table("b")));
  world.advance(30s);
  proxy.crash();
  proxy.start();
  ScriptedClient& client = world.connect(proxy);
  EXPECT_EQ(client.call(get("kept")), "old");
  EXPECT_EQ(client.call(del("deleted")), "ok");
  EXPECT_FALSE(world.server("a").value("deleted"));
  world.advance(30s);
  EXPECT_EQ(client.call(get("late")), "-");
}

TEST_P(Fleet, ARestartWithOtherServersOpensAWindowUnlessItTookLongerThanOne) {
  auto [proxy, first, second] = TwoWorkers(world, stored_table("a"));
  first.call(set("k", "v"));
  const auto read_after_restart = [this, &restarted = proxy](std::string_view server, Duration away) {
    world.advance(2min);
    restarted.crash();
    restarted.reload(world.table(stored_table(server)));
    world.advance(away);
    restarted.start();
    return world.connect(restarted).call(get("k"));
  };
  EXPECT_EQ(read_after_restart("b", 40s), "v");
  EXPECT_EQ(read_after_restart("c", 61s), "-");
}

TEST_P(Fleet, AWindowEndsOnTime) {
  auto [proxy, first, second] = TwoWorkers(world, fleet_table("", "a", "10s"));
  first.call(set("early", "v"));
  first.call(set("late", "v"));
  proxy.reload(world.table(fleet_table("", "b", "10s")));
  world.advance(9s);
  EXPECT_EQ(first.call(get("early")), "v");
  world.advance(1s);
  EXPECT_EQ(first.call(get("late")), "-");
}

}  // namespace
}  // namespace sluice::simulation
