// The rig at work on plain routes and failover. These double as its examples.
#include "tests/simulation/cases/both_protocols.h"

namespace sluice::simulation {
namespace {

SLUICE_SUITE_FOR_BOTH_PROTOCOLS(Rig);

std::string rig_table(const std::string& policies = "") {
  return R"(
workers: 2
state_dir: /state
pools:
  main: {protocol: "${PROTOCOL}", data: cache, servers: ["a:1", "b:1"], timeout: 100ms, health: {failures: 1}}
  spare: {protocol: "${PROTOCOL}", data: cache, servers: ["gutter:1"]}
listeners:
  app: {listen: "127.0.0.1:1", routes: [{pool: main, )" +
         policies + "}]}";
}

TEST_P(Rig, CarriesEveryVerbInPiecesThroughASmallWindow) {
  world.network.cut_percent = 70;
  world.network.window = 16;
  Proxy& proxy = world.add_proxy(rig_table());
  ScriptedClient& client = world.connect(proxy);

  EXPECT_EQ(client.call(set("k", "1")), "ok");
  EXPECT_EQ(client.call(add("k", "2")), "no");
  EXPECT_EQ(client.call(append("k", "0")), "ok");
  EXPECT_EQ(client.call(increment("k")), "11");
  EXPECT_EQ(client.call(get_many({"absent", "k"})), "- 11");
  EXPECT_EQ(world.owner(proxy, "main", "k").value("k"), "11");
  EXPECT_EQ(client.call(expire("k", 2s)), "ok");
  world.advance(2s);
  EXPECT_EQ(client.call(del("k")), "no");
}

TEST_P(Rig, APausedServerAnswersWhenItResumes) {
  Proxy& proxy = world.add_proxy(rig_table());
  ScriptedClient& client = world.connect(proxy);
  ModelServer& owner = world.owner(proxy, "main", "k");
  owner.put("k", "v");

  owner.pause();
  const Exchange& read = client.send(get("k"));
  world.advance(50ms);
  EXPECT_EQ(read.text(), "waiting");
  owner.resume();
  EXPECT_EQ(client.await(read), "v");
  EXPECT_EQ(owner.count(is_redis() ? "GET k" : "get k"), 1);
}

TEST_P(Rig, AJournalOutlivesACrash) {
  Proxy& proxy = world.add_proxy(rig_table("failover: {gutter: spare}"));
  ScriptedClient& client = world.connect(proxy);
  ModelServer& owner = world.owner(proxy, "main", "k");
  owner.put("k", "old");

  world.network.partition(proxy.host(), owner.host());
  EXPECT_EQ(client.call(set("k", "new")), "ok");
  EXPECT_EQ(world.server("gutter").value("k"), "new");
  EXPECT_EQ(proxy.effect("failover", "sent_to_gutter"), 1);
  proxy.crash();
  EXPECT_EQ(client.call(get("k")), "lost");

  world.network.heal(proxy.host(), owner.host());
  proxy.start();
  EXPECT_TRUE(world.run_until([&] { return !proxy.state(owner.host()).needs_recovery(); }));
  EXPECT_EQ(world.connect(proxy).call(get("k")), "-");
}

TEST_P(Rig, AReloadChangesTheRoutesOfOpenConnections) {
  Proxy& proxy = world.add_proxy(rig_table());
  ScriptedClient& client = world.connect(proxy);
  world.owner(proxy, "main", "k").stop();
  EXPECT_EQ(client.call(get("k")), "error");
  proxy.reload(world.table(rig_table("failover: {gutter: spare}")));
  EXPECT_EQ(client.call(get("k")), "-");
}

}  // namespace
}  // namespace sluice::simulation
