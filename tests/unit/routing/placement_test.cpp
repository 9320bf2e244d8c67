#include "routing/algorithms/placement.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <filesystem>
#include <set>

#include "config/text.h"
#include "config/values.h"

namespace sluice::routing {
namespace {

using config::Distribution;
using config::Hash;

std::vector<config::Server> numbered_servers(std::size_t count) {
  std::vector<config::Server> servers(count);
  for (std::size_t i = 0; i < count; ++i) servers[i].address = {"cache-" + std::to_string(i), 6379};
  return servers;
}

std::string numbered_key(int number) { return "item:" + std::to_string(number) + ":name"; }

TEST(Placement, PutsEveryKeyWhereLibmemcachedAndTwemproxyDid) {
  int files = 0;
  for (const auto& file : std::filesystem::directory_iterator(SLUICE_SOURCE_DIR "/tests/data/ketama")) {
    const auto record = boost::json::parse(config::read_file(file.path()));
    const auto text = [](const boost::json::value& value) {
      return value.is_null() ? "" : std::string(value.as_string());
    };
    const config::Pool pool{.hash = text(record.at("hash")) == "md5" ? Hash::md5 : Hash::fnv1a_64,
                            .hash_tag = text(record.at("hash_tag"))};
    std::vector<config::Server> servers;
    for (const auto& server : record.at("servers").as_array()) {
      servers.push_back({config::parse_address(text(server.at("address"))).value_or(config::Address{}),
                         text(server.at("name")), server.at("weight").to_number<std::uint32_t>()});
    }
    const Placement listed(pool, servers);
    std::ranges::reverse(servers);
    const Placement reversed(pool, servers);
    for (const auto& entry : record.at("keys").as_object()) {
      const auto expected = entry.value().to_number<std::size_t>();
      ASSERT_EQ(listed.owner(entry.key()), expected) << file.path() << ' ' << entry.key();
      ASSERT_EQ(reversed.owner(entry.key()), servers.size() - 1 - expected)
          << file.path() << ' ' << entry.key();
    }
    EXPECT_EQ(listed.fingerprint(), reversed.fingerprint());
    ++files;
  }
  EXPECT_EQ(files, 8);
}

TEST(Placement, HashesOnlyTheFirstTag) {
  EXPECT_EQ(hashed_part("a{b}c{d}", "{}"), "b");
  EXPECT_EQ(hashed_part("a{}c{d}", "{}"), "a{}c{d}");
  EXPECT_EQ(hashed_part("a}b{c", "{}"), "a}b{c");
  EXPECT_EQ(hashed_part("a:b:c", "::"), "b");
  EXPECT_EQ(hashed_part("a{b}", ""), "a{b}");
}

TEST(Placement, HashesMatchTheirPublishedCheckValues) {
  EXPECT_EQ(key_hash(Hash::md5, Distribution::ketama)("abc"), 0x98500190U);
  EXPECT_EQ(key_hash(Hash::xxh3, Distribution::ketama)(""), 0x38d394c2U);
  EXPECT_EQ(key_hash(Hash::crc32, Distribution::ketama)("123456789"), 0xcbf43926U);
  EXPECT_EQ(key_hash(Hash::crc32, Distribution::modulo)("123456789"), 0x4bf4U);
}

TEST(Placement, SharesAreWhatTheMembersGet) {
  constexpr int keys = 10000;
  auto servers = numbered_servers(3);
  servers[2].weight = 2;
  for (const auto distribution : {Distribution::ketama, Distribution::jump, Distribution::modulo}) {
    for (const auto hash : {Hash::md5, Hash::fnv1a_64, Hash::xxh3, Hash::crc32}) {
      const Placement placement({.distribution = distribution, .hash = hash}, servers);
      std::vector<double> observed(servers.size());
      for (int i = 0; i < keys; ++i) observed.at(placement.owner(numbered_key(i))) += 1.0 / keys;
      EXPECT_THAT(observed, testing::Pointwise(testing::DoubleNear(0.03), placement.shares()));
      EXPECT_THAT(observed, testing::Pointwise(testing::DoubleNear(0.07), {0.25, 0.25, 0.5}));
    }
  }
}

TEST(Placement, ANewMemberTakesKeysAndNoOthersMove) {
  for (const auto& pool : {config::Pool{.vnodes = 101}, config::Pool{.distribution = Distribution::jump}}) {
    const Placement before(pool, numbered_servers(3));
    const Placement after(pool, numbered_servers(4));
    int moved = 0;
    for (int i = 0; i < 4000; ++i) {
      if (before.owner(numbered_key(i)) == after.owner(numbered_key(i))) continue;
      ASSERT_EQ(after.owner(numbered_key(i)), 3U);
      ++moved;
    }
    EXPECT_NEAR(moved, 1000, 250);
  }
}

TEST(Placement, VnodesCountPointsPerUnitOfWeight) {
  auto servers = numbered_servers(2);
  servers[1].weight = 2;
  EXPECT_EQ(Ring(servers, 7).points().size(), 21U + 1);
  EXPECT_EQ(Ring(numbered_servers(25), 0).points().size(), (25U * 156) + 1);
}

TEST(Placement, SpreadsOverDistinctMembersWithTheOwnerFirst) {
  for (const auto distribution : {Distribution::ketama, Distribution::jump, Distribution::modulo}) {
    const Placement placement({.distribution = distribution}, numbered_servers(5));
    for (int i = 0; i < 100; ++i) {
      const auto members = placement.spread(numbered_key(i), 3);
      EXPECT_EQ(members.front(), placement.owner(numbered_key(i)));
      EXPECT_EQ(std::set(members.begin(), members.end()).size(), 3U);
    }
    EXPECT_THAT(placement.spread("key", 9), testing::UnorderedElementsAre(0, 1, 2, 3, 4));
  }
}

TEST(Placement, CopesWithOneMemberOrNone) {
  const Placement one({}, numbered_servers(1));
  EXPECT_EQ(one.owner("key"), 0U);
  EXPECT_THAT(one.shares(), testing::ElementsAre(testing::DoubleNear(1, 1e-9)));
  const Placement none({}, {});
  EXPECT_TRUE(none.shares().empty());
  EXPECT_TRUE(none.spread("key", 3).empty());
}

TEST(Placement, FingerprintFollowsWhateverMovesAKey) {
  auto servers = numbered_servers(3);
  servers[0].name = "first";
  std::set<std::uint64_t> seen;
  for (const auto& pool :
       {config::Pool{}, config::Pool{.distribution = Distribution::jump}, config::Pool{.hash = Hash::xxh3},
        config::Pool{.hash_tag = "{}"}, config::Pool{.vnodes = 10}}) {
    EXPECT_TRUE(seen.insert(Placement(pool, servers).fingerprint()).second);
  }
  EXPECT_TRUE(seen.contains(Placement({.timeout = std::chrono::hours(1)}, servers).fingerprint()));
  servers[0].address.port = 1;
  EXPECT_FALSE(seen.contains(Placement({}, servers).fingerprint()));
}

}  // namespace
}  // namespace sluice::routing
