// Tables that are well formed but could not keep the promises.
#include "config/state_warning.h"
#include "tests/unit/config/tables.h"

namespace sluice::config {
namespace {

using Cases = std::map<std::string, std::string>;

TEST(Rules, WhatCanLoseKeysNeedsACache) {
  for (const std::string policy :
       {"failover: {}", "hot_keys: {}", "coalesce: {}", "replicas: {pools: [spare]}",
        "warm_up: {from: spare}", "origin: {url: 'http://o/{key}'}", "ttl: {max: 1h}", "delete_again: 1s"}) {
    EXPECT_THAT(refusal(Sketch{.route = "pool: store, " + policy}),
                HasSubstr("set `data: cache` on pool \"store\""));
    EXPECT_EQ(refusal(Sketch{.route = "pool: main, " + policy}), "");
  }
  for (const std::string policy :
       {"failover: {gutter: store}", "replicas: {pools: [store]}", "warm_up: {from: store}"}) {
    EXPECT_THAT(refusal(Sketch{.route = "pool: main, " + policy}),
                HasSubstr("set `data: cache` on pool \"store\""));
  }
  EXPECT_THAT(refusal(pool_with("resize_window: 1m")), HasSubstr("data: cache"));
  EXPECT_THAT(refusal(Sketch{.pool = "protocol: redis, data: cache, resize_window: 1m, sentinel: {addresses: "
                                     "['s:1'], masters: [m]}"}),
              HasSubstr("during the window"));
  EXPECT_THAT(refusal(Sketch{.pool = "protocol: redis, discover: {srv: s}"}), HasSubstr("data: cache"));
  EXPECT_EQ(refusal(Sketch{
                .route = "pool: store, near_cache: {}, rate_limit: {per_second: 1}, shadow: {pool: spare}"}),
            "");
}

TEST(Rules, AShadowMayBeAStoreUnlessARouteServesIt) {
  const std::string shadowed = "pool: main, shadow: {pool: store}";
  EXPECT_EQ(refusal(Sketch{.route = shadowed}), "");
  EXPECT_THAT(refusal(Sketch{.route = shadowed + "}, {prefix: kept, pool: store"}),
              HasSubstr("set `data: cache` on pool \"store\""));
}

TEST(Rules, AShadowMayNotReachAServedStoreByAnotherName) {
  EXPECT_THAT(refusal(Sketch{.pool = "protocol: redis, data: cache, servers: ['e:1']",
                             .route = "pool: spare, shadow: {pool: main}}, {prefix: kept, pool: store"}),
              HasSubstr("set `data: cache` on pool \"store\""));
}

TEST(Rules, AHomeDirectoryIsSpelledOut) {
  EXPECT_THAT(refusal(Sketch{.rest = "state_dir: ~/state"}), HasSubstr("${HOME}"));
}

TEST(Rules, Routes) {
  for (const auto& [route, expected] :
       Cases{{"pool: main, replicas: {pools: [spare]}, failover: {}", "cannot be used with `failover`"},
             {"pool: main, replicas: {pools: [spare]}, hot_keys: {}", "cannot be used with `hot_keys`"},
             {"pool: main, replicas: {pools: [spare]}, warm_up: {from: third}",
              "cannot be used with `warm_up`"},
             {"pool: main, hot_keys: {}, warm_up: {from: third}", "cannot be used with `warm_up`"},
             {"pool: cluster, hot_keys: {}", "Cluster or Sentinel"},
             {"pool: main, replicas: {pools: [spare], home: store}", "name one of them"},
             {"pool: sentinel, failover: {}", "Cluster or Sentinel"},
             {"pool: main, read_from: replica", "Cluster or Sentinel"},
             {"pool: main, failover: {gutter: overlapping}", "shares the server a:1"},
             {"pool: main, shadow: {pool: overlapping}", "shares the server a:1"},
             {"pool: main, warm_up: {from: overlapping}", "shares the server a:1"},
             {"pool: main, replicas: {pools: [spare, spare]}", "already uses pool \"spare\""},
             {"pool: main, failover: {gutter: main}", "already uses pool \"main\""},
             {"pool: main, failover: {gutter: spar}", "did you mean \"spare\""},
             {"pool: main, shadow: {pool: memcached}", "another protocol"},
             {"pool: main}, {prefix: a, pool: memcached", "another protocol"},
             {"pool: main}, {pool: spare", "has no prefix either"},
             {"prefix: a, pool: main}, {prefix: a, pool: spare", "duplicate prefix"},
             {"prefix: '__sluice:a', pool: main", "the proxy's own"},
             {"pool: main, ttl: {default: 2h, max: 1h}", "longer than `max`"},
             {"pool: main, origin: {url: 'http://{key}.o/'}", "must not choose the host"},
             {"pool: main, origin: {url: 'http://o{key}'}", "must not choose the host"},
             {"pool: main, origin: {url: 'ftp://o/{key}'}", "not an HTTP URL"},
             {"pool: main, origin: {url: 'http://u:p@o/{key}'}", "credentials"}}) {
    EXPECT_THAT(refusal(Sketch{.route = route}), AllOf(StartsWith("t.yaml:12: "), HasSubstr(expected)))
        << route;
  }
  EXPECT_THAT(
      refusal(Sketch{.route = "pool: main, near_cache: {size: 1GiB}", .rest = "limits: {memory: 1GiB}"}),
      HasSubstr("limits.memory"));
}

TEST(Rules, Pools) {
  for (const auto& [pool, expected] :
       Cases{{"protocol: redis", "exactly one of `servers`"},
             {"protocol: redis, servers: ['a:1'], cluster: ['b:1']", "keep one"},
             {"protocol: redis, servers: []", "the list is empty"},
             {"protocol: redis, servers: ['localhost:1', '127.0.0.1:1']", "duplicate server"},
             {"protocol: redis, servers: ['a:11211', {address: 'b:1', name: a}]", "duplicate server name"},
             {"protocol: redis, servers: ['localhost:6380']", "requests would loop"},
             {"protocol: redis, servers: [{address: 'a:1', weight: 1000}], vnodes: 10000", "points"},
             {"protocol: redis, servers: ['a:1'], distribution: jump, vnodes: 1",
              "only `distribution: ketama`"},
             {"protocol: redis, cluster: ['a:1'], hash: md5", "places its own keys"},
             {"protocol: memcached, cluster: ['a:1']", "needs `protocol: redis`"},
             {"protocol: memcached, servers: ['a:1'], data: store", "always a cache"},
             {"protocol: memcached, servers: ['a:1'], auth: {password: p}", "add `user`"},
             {"protocol: memcached, discover: {dns: d}", "port: missing"},
             {"protocol: memcached, discover: {srv: s, port: 1}", "their own ports"}}) {
    EXPECT_THAT(refusal(Sketch{.pool = pool}), AllOf(StartsWith("t.yaml:2: "), HasSubstr(expected))) << pool;
  }
}

TEST(Rules, AListenerOthersCanReachMustSayWhoMayUseIt) {
  for (const std::string listen : {"listen: '0.0.0.0:1'", "listen: '[::]:1'", "listen: 'proxy:1'"}) {
    EXPECT_THAT(refusal(Sketch{.listener = listen}),
                AllOf(HasSubstr("client certificates"), HasSubstr("`auth: none`")));
    EXPECT_EQ(refusal(Sketch{.listener = listen + ", auth: none"}), "");
    EXPECT_EQ(refusal(Sketch{.listener = listen + ", auth: {password: p}"}), "");
  }
  EXPECT_THAT(refusal(Sketch{.listener = "listen: '0.0.0.0:1', tls: {cert: /dev/null, key: /dev/null}"}),
              HasSubstr("`auth: none`"));
}

TEST(Rules, Listeners) {
  EXPECT_THAT(refusal(Sketch{.listener = "listen: 'localhost:1', mode: 600"}),
              HasSubstr("only a Unix socket"));
  EXPECT_THAT(refusal(Sketch{.listener = "listen: 'localhost:1', allow_commands: [CONFIG]",
                             .route = "pool: memcached"}),
              HasSubstr("is for Redis"));
  for (const std::string address : {"localhost:6380", "0.0.0.0:6380", "[::]:6380"}) {
    EXPECT_THAT(refusal(Sketch{.rest = "admin: {listen: '" + address + "'}"}),
                HasSubstr("already used by listener \"app\""));
  }
  EXPECT_EQ(refusal(Sketch{.rest = "admin: {listen: '127.0.0.2:6380'}"}), "");
}

std::string two_listeners(const std::string& first, const std::string& second) {
  return refusal(
      Sketch{.route = first, .rest = "  other: {listen: 'localhost:1', routes: [{" + second + "}]}"});
}

TEST(Rules, RoutesToTheSameKeysAgreeOnWhereElseTheyLive) {
  const auto disagree = HasSubstr("reaches the same keys of pool \"main\"");
  EXPECT_THAT(two_listeners("pool: main", "pool: main, failover: {}"), disagree);
  EXPECT_THAT(two_listeners("prefix: ab, pool: main", "prefix: a, pool: main, warm_up: {from: spare}"),
              disagree);
  EXPECT_THAT(two_listeners("pool: main}, {prefix: a, pool: spare",
                            "prefix: b, pool: main, replicas: {pools: [third]}"),
              disagree);
  for (const char* second : {"pool: spare, replicas: {pools: [main]}", "pool: spare, warm_up: {from: main}"})
    EXPECT_THAT(two_listeners("pool: main", second), disagree);
  for (const char* second :
       {"pool: spare, replicas: {pools: [main]}", "pool: spare, warm_up: {from: main}"}) {
    EXPECT_THAT(two_listeners("pool: overlapping", second), disagree);
    EXPECT_EQ(two_listeners("prefix: a, pool: overlapping", std::string("prefix: b, ") + second), "");
  }
  EXPECT_EQ(two_listeners("pool: overlapping", "pool: main, failover: {}, warm_up: {from: spare}"), "");
  const std::string reversed = "pool: spare, replicas: {pools: [main]";
  EXPECT_EQ(two_listeners("pool: main, replicas: {pools: [spare]}", reversed + "}"), "");
  EXPECT_THAT(two_listeners(reversed + ", home: spare}", "pool: main, replicas: {pools: [spare]}"), disagree);
  EXPECT_EQ(two_listeners("pool: main, failover: {}", "pool: main, failover: {}, near_cache: {}"), "");
  EXPECT_EQ(two_listeners("prefix: a, pool: main", "prefix: b, pool: main, failover: {}"), "");
  // A longer prefix takes those keys away from the first listener's plain route.
  EXPECT_EQ(two_listeners("pool: main}, {prefix: a, pool: spare", "prefix: ab, pool: main, failover: {}"),
            "");
  EXPECT_EQ(refusal(Sketch{.route = "pool: main}, {prefix: a, pool: main, failover: {}"}), "");
}

std::string reload_refusal(const std::string& before, const std::string& after) {
  return error_from([&] {
    check_reload(loaded(Sketch{.pool = "protocol: redis, " + before}),
                 loaded(Sketch{.pool = "protocol: redis, " + after}));
  });
}

TEST(Rules, AReloadMovesOnlyTheKeysOfACache) {
  const std::string two = "servers: ['a:1', 'b:1']";
  for (const auto& after : std::vector<std::string>{
           "servers: ['a:1']", "servers: ['a:1', 'c:1']", "servers: ['a:1', {address: 'b:1', weight: 2}]",
           two + ", hash: xxh3", two + ", hash_tag: ''", two + ", vnodes: 5", two + ", distribution: jump",
           "cluster: ['a:1']"}) {
    EXPECT_THAT(reload_refusal(two, after), AllOf(StartsWith("pools.main: "), HasSubstr("data: cache")))
        << after;
    EXPECT_EQ(reload_refusal(two, after + ", data: cache"), "");
  }
  EXPECT_NE(reload_refusal(two + ", distribution: modulo", "servers: ['b:1', 'a:1'], distribution: modulo"),
            "");
  EXPECT_EQ(reload_refusal(two, "servers: ['b:1', 'a:1'], timeout: 5s"), "");
  EXPECT_EQ(reload_refusal(two, "servers: ['a:1', {address: 'c:1', name: 'b:1'}]"), "");
  EXPECT_NE(reload_refusal(two, "servers: [{address: 'b:1', name: 'a:1'}, {address: 'a:1', name: 'b:1'}]"),
            "");
  EXPECT_EQ(reload_refusal("cluster: ['a:1']", "cluster: ['b:1']"), "");
}

TEST(Rules, AReloadMovesTheHomeOfReplicasOnlyWhenTold) {
  const auto change = [](const std::string& before, const std::string& after) {
    return error_from([&] { check_reload(loaded(Sketch{.route = before}), loaded(Sketch{.route = after})); });
  };
  EXPECT_THAT(change("pool: spare", "pool: spare, replicas: {pools: [main]}"), HasSubstr("`replicas.home`"));
  EXPECT_EQ(change("pool: spare", "pool: spare, replicas: {pools: [main], home: spare}"), "");
  EXPECT_EQ(change("pool: spare", "pool: spare, replicas: {pools: [main], home: main}"), "");
  EXPECT_EQ(change("pool: main", "pool: spare, replicas: {pools: [main]}"), "");
  EXPECT_EQ(change("pool: main, replicas: {pools: [spare]}", "pool: spare, replicas: {pools: [third]}"), "");
}

TEST(Rules, WhatARestartWouldForgetDrawsAWarningWithoutStateDir) {
  for (auto [key, sketch] : std::map<std::string, Sketch>{
           {"listeners.app.routes[0].failover: ", {.route = "pool: main, failover: {}"}},
           {"listeners.app.routes[0].replicas: ", {.route = "pool: main, replicas: {pools: [spare]}"}},
           {"listeners.app.routes[0].warm_up: ", {.route = "pool: main, warm_up: {from: spare}"}},
           {"pools.main.resize_window: ", pool_with("data: cache, resize_window: 1m")}}) {
    EXPECT_THAT(state_warning(loaded(sketch)).value_or(""), StartsWith(key));
    sketch.rest = "state_dir: /state";
    EXPECT_EQ(state_warning(loaded(sketch)), std::nullopt);
  }
  EXPECT_EQ(state_warning(loaded(Sketch{.route = "pool: main, coalesce: {}, hot_keys: {}"})), std::nullopt);
}

TEST(Rules, AReloadTakesAPrefixOnlyFromACache) {
  const std::string store = "protocol: redis, servers: ['e:1']";
  const auto rerouting = [](const Sketch& before, const Sketch& after) {
    return error_from([&] { check_reload(loaded(before), loaded(after)); });
  };
  const Sketch to_store{.pool = store};
  for (const auto* route : {"pool: spare", "pool: main}, {prefix: new, pool: spare"}) {
    EXPECT_THAT(rerouting(to_store, {.pool = store, .route = route}),
                AllOf(StartsWith("listeners.app.routes: "), HasSubstr("data: cache")));
    EXPECT_EQ(rerouting(to_store, {.pool = store + ", data: cache", .route = route}), "");
  }
  EXPECT_NE(rerouting({.route = "pool: main}, {prefix: kept, pool: store"}, {}), "");
  EXPECT_EQ(rerouting({}, {.route = "pool: main}, {prefix: kept, pool: store"}), "");
  EXPECT_EQ(rerouting(to_store, {.pool = store, .route = "pool: store"}), "");
  EXPECT_EQ(rerouting(to_store, {.pool = store, .route = "prefix: only, pool: main"}), "");
}

}  // namespace
}  // namespace sluice::config
