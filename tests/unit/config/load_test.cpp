// What a right table loads as.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "tests/unit/config/tables.h"

namespace sluice::config {
namespace {

TEST(Load, DefaultsFollowTheProtocol) {
  const auto table = loaded(Sketch{.route = "pool: memcached"});
  EXPECT_EQ(table.pools.at("store"), (Pool{.name = "store", .servers = {{{"e", 1}}}, .hash_tag = "{}"}));
  EXPECT_EQ(table.pools.at("memcached"), (Pool{.name = "memcached",
                                               .protocol = Protocol::memcached,
                                               .data = Data::cache,
                                               .servers = {{{"g", 1}}}}));
  EXPECT_EQ(table.listeners.at(0).protocol, Protocol::memcached);
}

TEST(Load, TopLevelKeys) {
  const auto table = loaded(Sketch{.rest = R"(
workers: 3
state_dir: /state
admin: {listen: "[::1]:9150", show_keys: yes}
limits: {memory: 1GiB, request_size: 2MiB, clients: 5, journal_keys: 6, dead_peer: 7s}
shutdown: {grace: 8s}
log: {slow_request: 0})"});
  EXPECT_EQ(table.workers, 3U);
  EXPECT_EQ(table.state_dir, "/state");
  EXPECT_EQ(table.admin, (Admin{Address{"::1", 9150}, true}));
  EXPECT_EQ(table.limits, (Limits{1024 * mebibyte, 2 * mebibyte, 5, 6, 7s}));
  EXPECT_EQ(table.grace, 8s);
  EXPECT_EQ(table.slow_request, 0s);
}

TEST(Load, PoolKeys) {
  const auto table =
      loaded(Sketch{.pool = R"(protocol: Redis, data: cache, servers: [{address: 'a:1', name: n, weight: 2}],
    hash: xxh3, hash_tag: '', vnodes: 9, timeout: 2s, health: {failures: 4, probe_every: 5s}, resize_window: 6m,
    auth: {user: u, password: ' p '}, tls: {server_name: s})"});
  const Pool expected{.name = "main",
                      .data = Data::cache,
                      .servers = {{{"a", 1}, "n", 2}},
                      .hash = Hash::xxh3,
                      .vnodes = 9,
                      .timeout = 2s,
                      .health = {4, 5s},
                      .resize_window = 6min,
                      .auth = Auth{"u", " p "},
                      .tls = Tls{.server_name = "s"}};
  EXPECT_EQ(table.pools.at("main"), expected);
  EXPECT_EQ(table.pools.at("sentinel").sentinel, (Sentinel{{{"i", 1}}, {"m"}}));
  const auto found = loaded(Sketch{.pool = "protocol: memcached, discover: {dns: d, port: 2, nameserver: "
                                           "'10.0.0.1:53', every: 3s, grace: 4s}"});
  EXPECT_EQ(found.pools.at("main").discover, (Discover{"d", 2, "", Address{"10.0.0.1", 53}, 3s, 4s}));
}

TEST(Load, ListenerKeys) {
  const auto listener =
      loaded(Sketch{.listener = R"(listen: 'unix:/s', mode: 0660, allow_flush: true, allow_commands: [config],
    transactions: per_shard, commands: [{name: json.get, read_only: true}, {name: x, first_key: 2, last_key: -1, step: 3}])"})
          .listeners.at(0);
  EXPECT_EQ(listener.mode, 0660U);
  EXPECT_TRUE(listener.allow_flush);
  EXPECT_EQ(listener.allow_commands, std::vector<std::string>{"CONFIG"});
  EXPECT_EQ(listener.transactions, Transactions::per_shard);
  EXPECT_EQ(listener.commands,
            (std::vector<DeclaredCommand>{{"JSON.GET", 1, 1, 1, true}, {"X", 2, -1, 3, false}}));
}

Route route_from(const std::string& settings) {
  return loaded(Sketch{.route = settings}).listeners.at(0).routes.at(0);
}

TEST(Load, Policies) {
  const auto route = route_from(
      R"(prefix: 'p:', pool: main, rate_limit: {per_second: 10}, ttl: {default: 1m, max: 1h, jitter: 10%},
    shadow: {pool: third, percent: 5}, delete_again: 2s, near_cache: {max_staleness: 3s, size: 4MiB},
    coalesce: {wait: 5s, scope: fleet, drop_stale_fills: true, early_refresh: true, serve_stale: 6s},
    origin: {url: 'https://o/{key}', ttl: 7s, negative_ttl: 8s, concurrency: 9, timeout: 10s, max_size: 11KiB},
    hot_keys: {copies: 2, ttl: 12s, pin: ['a*']}, failover: {gutter: spare, ttl: 13s, writes: all})");
  EXPECT_EQ(route.rate_limit, (RateLimit{10, 10}));
  EXPECT_EQ(route.ttl, (Ttl{1min, 1h, 0.1}));
  EXPECT_EQ(route.shadow, (Shadow{"third", 5}));
  EXPECT_EQ(route.delete_again, 2s);
  EXPECT_EQ(route.near_cache, (NearCache{3s, 4 * mebibyte}));
  EXPECT_EQ(route.coalesce, (Coalesce{5s, Coalesce::Scope::fleet, true, true, 6s}));
  EXPECT_EQ(route.origin, (Origin{"https://o/{key}", 7s, 8s, 9, 10s, 11 * kibibyte}));
  EXPECT_EQ(route.hot_keys, (HotKeys{2, 12s, {"a*"}}));
  EXPECT_EQ(route.failover, (Failover{"spare", 13s, Failover::Writes::all}));
  EXPECT_EQ(route_from("pool: main, warm_up: {from: spare, ttl: 1s}").warm_up, (WarmUp{"spare", 1s}));
  EXPECT_EQ(route_from("pool: main, replicas: {pools: [third, spare]}").replicas,
            (Replicas{{"third", "spare"}}));
  EXPECT_EQ(route_from("pool: cluster, read_from: replica").read_from, ReadFrom::replica);
}

TEST(Load, APolicyCanBeSwitchedOnOrOff) {
  EXPECT_EQ(route_from("pool: main, coalesce: true").coalesce, Coalesce{});
  EXPECT_EQ(route_from("pool: main, coalesce: {}").coalesce, Coalesce{});
  EXPECT_EQ(route_from("<<: {coalesce: {}}, pool: main, coalesce: false").coalesce, std::nullopt);
}

TEST(Load, OwnKeysWinOverMergedOnesAndEarlierMergesOverLater) {
  const auto table =
      loaded("x-a: &a {timeout: 1m, hash: xxh3}\nx-b: &b {timeout: 2m, hash: crc32, vnodes: 3}\n" +
             pool_with("hash: fnv1a_64, <<: [*a, *b]").text());
  const auto& pool = table.pools.at("main");
  EXPECT_EQ(pool.hash, Hash::fnv1a_64);
  EXPECT_EQ(pool.timeout, 1min);
  EXPECT_EQ(pool.vnodes, 3U);
}

TEST(Load, ReadsTheEnvironment) {
  EXPECT_EQ(loaded(Sketch{.listener = "listen: 'localhost:${PORT}'"}).listeners.at(0).listen.port, 7000);
  EXPECT_EQ(route_from("pool: main, prefix: '${PORT}${EMPTY}-${UNSET:-a}${EMPTY:-b}-$${PORT}$'").prefix,
            "7000-ab-${PORT}$");
}

TEST(Load, AFileMeansTheSameHoweverItWasSaved) {
  const auto text = Sketch{}.text();
  std::string windows = "\xEF\xBB\xBF";
  auto old_mac = "# a comment\n" + text;
  std::ranges::replace(old_mac, '\n', '\r');
  std::string wide = "\xFF\xFE";
  for (const char letter : text) {
    windows += letter == '\n' ? "\r\n" : std::string(1, letter);
    wide += {letter, '\0'};
  }
  for (const auto& variant : {windows, wide, old_mac, "---\n" + text + "---\n", text + "...\n"})
    EXPECT_EQ(loaded(variant), loaded(text));
}

TEST(Load, FilesAreTakenFromTheTablesDirectory) {
  const auto directory = std::filesystem::temp_directory_path() / fmt::format("sluice-load-{}", getpid());
  std::filesystem::create_directory(directory);
  std::ofstream(directory / "password") << "hunter2\r\n";
  std::ofstream(directory / "pem") << "certificate";
  std::ofstream(directory / "t.yaml")
      << Sketch{.pool = pool_with("auth: {password_file: password}").pool,
                .listener = "listen: '0.0.0.0:1', tls: {ca: pem, cert: pem, key: pem}",
                .rest = "state_dir: state"}
             .text();
  std::set<std::string> files;
  const auto table = load_file(directory / "t.yaml", [&](const std::string& file) { files.insert(file); });
  std::filesystem::remove_all(directory);
  EXPECT_EQ(table.pools.at("main").auth, (Auth{"", "hunter2"}));
  EXPECT_EQ(table.state_dir, directory / "state");
  EXPECT_EQ(files, (std::set<std::string>{directory / "t.yaml", directory / "password", directory / "pem"}));
  EXPECT_THAT(error_from([&] { load_file(directory / "t.yaml"); }),
              HasSubstr("t.yaml: cannot read the file: No such file"));
}

TEST(Load, TenThousandRoutes) {
  std::string routes = "pool: main";
  for (int i = 1; i < 10'000; ++i) routes += fmt::format("}},\n {{prefix: 'k{}', pool: main", i);
  EXPECT_EQ(loaded(Sketch{.route = routes}).listeners.at(0).routes.size(), 10'000U);
}

}  // namespace
}  // namespace sluice::config
