// Slips in the file itself: each is named with its line, its key and a fix.
#include "tests/unit/config/tables.h"

namespace sluice::config {
namespace {

TEST(Mistakes, GiveTheFileLineKeyAndFix) {
  EXPECT_EQ(refusal(pool_with("timout: 1s")),
            R"(t.yaml:2: pools.main.timout: unknown key; did you mean "timeout"?)");
  EXPECT_EQ(refusal(Sketch{.route = "pool: mian"}),
            R"(t.yaml:12: listeners.app.routes[0].pool: there is no pool "mian"; did you mean "main"?)");
  EXPECT_EQ(refusal(Sketch{.route = "pol: main"}),
            R"(t.yaml:12: listeners.app.routes[0].pol: unknown key; did you mean "pool"?)");
  EXPECT_EQ(refusal(Sketch{.rest = "workers: 1\nworkers: 2"}),
            "t.yaml:14: workers: duplicate key, first on line 13; remove or rename one");
  EXPECT_THAT(refusal(Sketch{.route = "prefix: a"}),
              StartsWith("t.yaml:12: listeners.app.routes[0].pool: missing"));
}

TEST(Mistakes, AreAllReportedUpToALimit) {
  EXPECT_THAT(refusal(Sketch{.pool = "protocol: rediss, servers: ['a:0']", .rest = "workers: 0"}),
              AllOf(HasSubstr(R"(did you mean "redis")"), HasSubstr("servers[0]: \"a:0\""),
                    HasSubstr("t.yaml:13: workers")));
  std::string many;
  for (int i = 0; i < 100; ++i) many += fmt::format("key{}: 1\n", i);
  EXPECT_THAT(refusal(many),
              AllOf(HasSubstr("key49"), Not(HasSubstr("key50")), HasSubstr("too many mistakes")));
}

TEST(Mistakes, InValues) {
  for (const auto& [settings, expected] : std::map<std::string, std::string>{
           {"timeout: 5", "timeout: \"5\" is not a usable duration; write a number and a unit"},
           {"timeout: 0s", "from 1ms"},
           {"timeout: ", "timeout: found nothing"},
           {"health: 3",
            "health: found a single value; write a mapping with keys from failures, probe_every"},
           {"vnodes: 1.5", "a whole number from 1 to 10000"},
           {"hash: murmur", "use one of md5, fnv1a_64, xxh3, crc32"},
           {"hash_tag: {}", "quote it"},
           {"hash_tag: '{'", "is not two characters"},
           {"timeout: '${UNSET}'", "UNSET is not set"},
           {"timeout: '${PORT'", "write $${"},
           {"auth: {password: '${SECRET:-${PORT}}'}", "cannot hold another"},
           {"tls: {ca: missing.pem}", "tls.ca: cannot read the file: No such file"},
           {"tls: {server_name: .example.com}", "is not a host name"},
           {"auth: {user: u}", "exactly one of `password`, `password_file`"},
           {"auth: {password: '${EMPTY}'}", "password: is empty"},
           {"auth: false", "auth: found a single value"}}) {
    EXPECT_THAT(refusal(pool_with(settings)),
                AllOf(StartsWith("t.yaml:2: pools.main."), HasSubstr(expected)));
  }
  EXPECT_THAT(refusal(Sketch{.rest = "limits: {memory: 512M}"}), HasSubstr("such as 64MiB"));
  EXPECT_THAT(refusal(Sketch{.route = "pool: main, ttl: {jitter: 0.1}"}), HasSubstr("such as 10%"));
  EXPECT_THAT(refusal("pools: {../up: {}}"), HasSubstr("not a usable name"));
}

TEST(Mistakes, SettingsThatWouldDoNothingAreRefused) {
  for (const auto& [policy, expected] : std::map<std::string, std::string>{
           {"ttl: true", "ttl: would do nothing"},
           {"ttl: {}", "ttl: would do nothing"},
           {"delete_again: true", "\"true\" is not a usable duration"},
           {"failover: {ttl: 5s}", "failover.ttl: is about the gutter"},
           {"failover: {writes: all}", "failover.writes: is about the gutter"},
           {"origin: {url: 'http://o/{key}', ca: /dev/null}", "origin.ca: nothing is verified"}}) {
    EXPECT_THAT(refusal(Sketch{.route = "pool: main, " + policy}), HasSubstr(expected));
  }
  const auto undone = loaded(Sketch{.route = "<<: {delete_again: 1s}, pool: main, delete_again: false"});
  EXPECT_EQ(undone.listeners[0].routes[0].delete_again, std::nullopt);
}

TEST(Mistakes, AnSrvRecordMayNotChooseAmongAllPublicCertificates) {
  const std::string pool = "protocol: redis, data: cache, discover: {srv: _a._tcp.b}, tls: ";
  EXPECT_THAT(refusal(Sketch{.pool = pool + "true"}), HasSubstr("add `server_name`"));
  EXPECT_EQ(refusal(Sketch{.pool = pool + "{server_name: b}"}), "");
}

TEST(Mistakes, AnotherProxysFileIsToBeImported) {
  EXPECT_THAT(refusal("alpha: {listen: '127.0.0.1:22121', servers: ['a:1:1']}"),
              testing::EndsWith("`sluice import twemproxy t.yaml`"));
  EXPECT_THAT(refusal(R"({"pools": {"A": {"servers": ["a:1"]}}, "route": "PoolRoute|A"})"),
              testing::EndsWith("`sluice import mcrouter t.yaml`"));
}

TEST(Mistakes, ValuesThatYamlMisreadsAreToBeQuoted) {
  for (const auto* text :
       {"admin:\n  listen: [::1]:9150", "pools: {a: {servers: [[::1]:6379]}}", "admin: {listen: ${ADMIN}}",
        "pools:\n  a:\n    servers:\n    - [::1]:6379", "state_dir: !x"}) {
    EXPECT_THAT(refusal(text), HasSubstr("quote")) << text;
  }
}

TEST(Mistakes, LeftByCopyAndPasteAreNamed) {
  EXPECT_THAT(refusal(Sketch{.rest = "workers:\u00a02"}), StartsWith("t.yaml:13: a no-break space"));
  EXPECT_THAT(refusal("```yaml\n" + Sketch{}.text()), HasSubstr("Markdown fence"));
  EXPECT_EQ(refusal(Sketch{.rest = "# note:\u00a0harmless"}), "");
}

TEST(Mistakes, AFileCutShortOrRunOnIsRefused) {
  EXPECT_THAT(refusal("# nothing\n"), HasSubstr("is empty"));
  EXPECT_THAT(refusal(Sketch{.rest = "---\nworkers: 1"}), HasSubstr("t.yaml:14: a second YAML document"));
  EXPECT_THAT(refusal(Sketch{.rest = "state_dir: \"/state\nworkers: 1"}),
              AllOf(StartsWith("t.yaml:13:"), HasSubstr("quote")));
  EXPECT_NE(refusal(","), "");
}

TEST(Mistakes, AliasCyclesAndBombsAreRefused) {
  EXPECT_THAT(refusal("pools: &a\n  b: *a"), StartsWith("t.yaml:2: alias cycle"));
  EXPECT_THAT(refusal("pools: &a {<<: *a}"), HasSubstr("alias cycle"));
  for (const auto* level : {"x-{1}: &a{1} [*a{0}, *a{0}]\n", "x-{1}: &a{1} {{<<: [*a{0}, *a{0}]}}\n"}) {
    std::string bomb = "x-0: &a0 {k: 1, k: 2}\n";
    for (int i = 0; i < 80; ++i) bomb += fmt::format(fmt::runtime(level), i, i + 1);
    EXPECT_THAT(refusal(bomb), HasSubstr("larger than 32MiB"));
  }
  EXPECT_THAT(refusal(std::string(1000, '[') + std::string(1000, ']')), HasSubstr("nested too deeply"));
}

TEST(Mistakes, NeverShowASecret) {
  for (const auto* settings :
       {"auth: hunter2", "auth: {password:hunter2}", "auth: {password: a,hunter2}",
        "auth: {password: *hunter2}", "auth: {password: !hunter2 }", "auth: {password: [hunter2]}",
        "auth: {pasword: hunter2}", "password:hunter2", "auth: {password_file: hunter2}",
        "auth: {password_file: '${SECRET}'}", "auth: {password: 'a${hunter2'}", "timeout: '${SECRET}'",
        "cluster: ['redis://:hunter2@a:1']", "tls: {key: '-----BEGIN hunter2'}"}) {
    EXPECT_THAT(refusal(pool_with(settings)), AllOf(StartsWith("t.yaml:2: "), Not(HasSubstr("hunter2"))));
  }
  EXPECT_THAT(refusal(Sketch{.route = "pool: main, origin: {url: 'http://o/?token=hunter2'}"}),
              AllOf(HasSubstr("{key}"), Not(HasSubstr("hunter2"))));
}

TEST(Mistakes, StayTextInATerminal) {
  EXPECT_THAT(refusal(R"("a\e[2J\nb": 1)"), HasSubstr(R"(a\x1b[2J\nb)"));
}

}  // namespace
}  // namespace sluice::config
