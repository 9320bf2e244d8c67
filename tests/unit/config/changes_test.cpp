#include "config/changes.h"

#include "tests/unit/config/tables.h"

namespace sluice::config {
namespace {

std::vector<std::string> changes_between(const Sketch& before, const Sketch& after) {
  return list_changes(loaded(before), loaded(after));
}

TEST(Changes, SpellingIsNoChange) {
  EXPECT_TRUE(changes_between(pool_with("timeout: 1000ms"), pool_with("hash: MD5")).empty());
}

TEST(Changes, NameServersAndRoutesByWhatTheyAre) {
  const Sketch after{
      .pool = "protocol: redis, data: cache, timeout: 2s, servers: [{address: 'b:1', weight: 2}, 'z:1']",
      .route = "prefix: a, pool: spare}, {pool: main, coalesce: {}",
      .rest = "workers: 2"};
  EXPECT_THAT(
      changes_between({}, after),
      testing::ElementsAre("~ workers: (unset) -> 2", R"(- pools.main.servers["a:1"])",
                           R"(~ pools.main.servers["b:1"].weight: 1 -> 2)", R"(+ pools.main.servers["z:1"])",
                           "~ pools.main.timeout: 1s -> 2s", R"(+ listeners.app.routes["a"])",
                           R"(+ listeners.app.routes[""].coalesce)"));
}

TEST(Changes, HideSecrets) {
  const auto secret = pool_with("auth: {password: hunter2}");
  EXPECT_THAT(changes_between(pool_with("auth: none"), secret), testing::ElementsAre("+ pools.main.auth"));
  EXPECT_THAT(changes_between(secret, pool_with("auth: {password: other}")),
              testing::ElementsAre("~ pools.main.auth.password: changed"));
  EXPECT_THAT(changes_between({.route = "pool: main, origin: {url: 'http://o/{key}?token=1'}"},
                              {.route = "pool: main, origin: {url: 'http://o/{key}?token=2'}"}),
              testing::ElementsAre(R"(~ listeners.app.routes[""].origin.url: changed)"));
}

}  // namespace
}  // namespace sluice::config
