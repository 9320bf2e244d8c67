#include "config/import/import.h"

#include "config/text.h"
#include "tests/unit/config/tables.h"

namespace sluice::config {
namespace {

using testing::Contains;

std::string import_sample(const std::string& name) {
  return read_file(SLUICE_SOURCE_DIR "/tests/data/import/" + name);
}

TEST(ImportTwemproxy, CarriesPoolsAndListenersOver) {
  const auto imported = import_twemproxy(import_sample("nutcracker.yml"), "n.yml");
  const auto table = load_text(imported.table, "t.yaml", [](const char* name) { return name; });
  const Auth auth{"", "SLUICE_SESSIONS_PASSWORD"};
  const Pool sessions{.name = "sessions",
                      .servers = {{{"10.0.0.1", 6379}, "first"}, {{"10.0.0.2", 6379}, "second", 3}},
                      .hash = Hash::fnv1a_64,
                      .hash_tag = "{}",
                      .timeout = 400ms,
                      .health = {2, 2s},
                      .auth = auth};
  EXPECT_EQ(table.pools.at("sessions"), sessions);
  EXPECT_EQ(table.listeners.at(0).auth, auth);
  EXPECT_EQ(table.pools.at("pages").servers,
            (std::vector<Server>{{{"10.0.0.9", 11211}, "", 2}, {{"10.0.0.10", 11211}}, {{"::1", 11212}}}));
  EXPECT_EQ(table.listeners.at(1).mode, 0660U);
  EXPECT_FALSE(table.pools.contains("legacy"));
  EXPECT_THAT(imported.table, Not(HasSubstr("hunter2")));
  for (const auto* start : {"sessions.auto_eject_hosts", "sessions.backlog", "sessions.redis_auth",
                            "pages.timeout", "legacy: LEFT OUT"}) {
    EXPECT_THAT(imported.notes, Contains(StartsWith(start)));
  }
}

TEST(ImportTwemproxy, NeverPutsKeysOutOfReach) {
  const auto error = [](const std::string& settings) {
    return error_from(
        [&] { import_twemproxy("a: {listen: 'localhost:1', redis: true, " + settings + "}", "n.yml"); });
  };
  for (const std::string setting : {"redis_db: 2", "distribution: random", "hash: crc32", "hash: hsieh"}) {
    EXPECT_THAT(error("servers: ['a:1:1', 'b:1:1'], " + setting),
                AllOf(HasSubstr("LEFT OUT"), HasSubstr(setting)));
  }
  EXPECT_EQ(error("servers: ['a:1:1'], hash: hsieh"), "");
  EXPECT_THAT(error("servers: ['a:1']"),
              StartsWith("n.yml:1: a.servers[0]: \"a:1\" is not a twemproxy server"));
}

TEST(ImportMcrouter, CarriesTheCommonRoutesOver) {
  const auto imported = import_mcrouter(import_sample("mcrouter.json"), "m.json");
  const auto table = loaded(imported.table);
  const std::vector<Route> routes{
      {.prefix = "warm:", .pool = "main", .warm_up = WarmUp{"old", 300s}},
      {.prefix = "shadow:", .pool = "main", .shadow = Shadow{"test", 20}},
      {.prefix = "copy:", .pool = "copies-0", .replicas = Replicas{{"copies-1"}}},
      {.prefix = "short:", .pool = "main", .rate_limit = RateLimit{115, 115}, .ttl = Ttl{60s, 60s}},
      {.pool = "main", .failover = Failover{"gutter", 30s}}};
  EXPECT_EQ(table.listeners.at(0).routes, routes);
  EXPECT_EQ(table.pools.at("main").servers,
            (std::vector<Server>{{{"10.0.0.1", 11211}}, {{"10.0.0.2", 11211}}}));
  EXPECT_EQ(table.pools.at("main").timeout, 200ms);
  for (const auto* part : {"KEYS WILL MOVE", "keep_routing_prefix", "failover_errors", "index_range",
                           "NullRoute", "LatestRoute", "set `state_dir`"}) {
    EXPECT_THAT(imported.notes, Contains(HasSubstr(part)));
  }
}

Imported mcrouter_with(const std::string& rest) {
  return import_mcrouter(
      R"({"pools": {"a": {"servers": ["a:1"]}, "b": {"servers": ["b:1"]}, "c": {"servers": ["c:1"]}}, )" +
          rest + "}",
      "m.json");
}

TEST(ImportMcrouter, ASpareThatHearsEveryWriteIsAReplica) {
  const auto imported = mcrouter_with(R"("route": {"type": "OperationSelectorRoute",
      "operation_policies": {"get": {"type": "FailoverRoute", "children": ["PoolRoute|b", "PoolRoute|a"]}},
      "default_policy": {"type": "AllSyncRoute", "children": ["PoolRoute|a", "PoolRoute|b"]}})");
  EXPECT_EQ(loaded(imported.table).listeners.at(0).routes.at(0),
            (Route{.pool = "b", .replicas = Replicas{{"a"}}}));
  EXPECT_THAT(imported.notes, Contains(HasSubstr("locks now live in pool a alone")));
}

TEST(ImportMcrouter, DropsAndNamesAPolicyThatWouldBeRefused) {
  const auto imported = mcrouter_with(R"("route": {"type": "WarmUpRoute", "warm": "PoolRoute|c",
      "cold": {"type": "AllSyncRoute", "children": ["PoolRoute|a", "PoolRoute|b"]}})");
  EXPECT_EQ(loaded(imported.table).listeners.at(0).routes.at(0),
            (Route{.pool = "a", .replicas = Replicas{{"b"}}}));
  EXPECT_THAT(imported.notes, Contains(HasSubstr("`warm_up` is not carried over")));
}

TEST(ImportMcrouter, GivesEachRoutingPrefixAListener) {
  const auto table = loaded(mcrouter_with(R"("routes": [{"aliases": ["/east/a/"], "route": "PoolRoute|a"},
                                                        {"aliases": ["/west/b/"], "route": "PoolRoute|b"}])")
                                .table);
  ASSERT_EQ(table.listeners.size(), 2U);
  EXPECT_EQ(table.listeners[1].name, "west-b");
  EXPECT_EQ(table.listeners[1].routes.at(0).pool, "b");
}

TEST(ImportMcrouter, SaysWhyAFileCannotBeRead) {
  for (const auto& [rest, expected] : std::map<std::string, std::string>{
           {"\n\"route\": }", "m.json: line 2: not valid JSON"},
           {R"("route": "PoolRoute|d")", "there is no pool \"d\""},
           {R"("route": "guarded")", "no route handle named"},
           {R"("route": 1)", "route: needs a JSON object"},
           {R"("route": "NullRoute")", "nothing in it can be carried over"},
           {R"("macros": {}, "route": "@m")", "preprocessed_config"},
           {R"("named_handles": {"x|y": "x|y"}, "route": "x|y")", "nothing in it can be carried over"},
           {R"("route": {"name": "x", "type": "AllSyncRoute", "children": ["x"]})", "contain itself"}}) {
    const auto& text = rest;
    EXPECT_THAT(error_from([&] { mcrouter_with(text); }), HasSubstr(expected));
  }
}

}  // namespace
}  // namespace sluice::config
