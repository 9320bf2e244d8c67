#include <gtest/gtest.h>

#include <random>

#include "routing/algorithms/doorkeeper.h"
#include "routing/algorithms/sieve.h"
#include "routing/core/versions.h"

namespace sluice::routing {
namespace {

// Four of these fill a sieve, whatever it adds to each.
constexpr std::size_t large_entry = 9000;
constexpr std::size_t room_for_four = 40000;

void insert_keys(Sieve<int>& sieve, std::initializer_list<int> keys) {
  for (const int key : keys) sieve.insert(key, key, large_entry);
}

std::vector<int> keys_kept(Sieve<int>& sieve) {
  std::vector<int> kept;
  for (int key = 0; key < 10; ++key) {
    if (sieve.find(key) != nullptr) kept.push_back(key);
  }
  return kept;
}

TEST(Sieve, EvictsTheOldestThatWasNotRead) {
  Sieve<int> sieve(room_for_four);
  insert_keys(sieve, {1, 2, 3, 4});
  sieve.find(1);
  sieve.find(3);
  insert_keys(sieve, {5, 6});
  EXPECT_EQ(keys_kept(sieve), (std::vector{1, 3, 5, 6}));
}

TEST(Sieve, MakesRoomEvenWhenAllWereRead) {
  Sieve<int> sieve(room_for_four);
  insert_keys(sieve, {1, 2, 3, 4});
  EXPECT_EQ(keys_kept(sieve).size(), 4U);
  insert_keys(sieve, {5});
  EXPECT_EQ(keys_kept(sieve), (std::vector{2, 3, 4, 5}));
}

TEST(Sieve, ANewValueAlwaysEndsTheOldOne) {
  Sieve<int> sieve(room_for_four);
  sieve.insert(1, 10, 100);
  const std::size_t before = sieve.size();
  sieve.insert(1, 11, 40);
  EXPECT_EQ(*sieve.find(1), 11);
  EXPECT_EQ(sieve.size(), before - 60);
  sieve.insert(1, 12, room_for_four / 2);
  EXPECT_EQ(sieve.find(1), nullptr);
  EXPECT_EQ(sieve.size(), 0U);
}

TEST(Sieve, StaysWithinItsCapacityAndGivesAllBack) {
  std::mt19937 random(1);
  Sieve<std::uint64_t> sieve(room_for_four);
  for (int step = 0; step < 10000; ++step) {
    const std::uint64_t key = random() % 64;
    const std::uint64_t* found = sieve.find(key);
    ASSERT_TRUE(found == nullptr || *found == key);
    sieve.insert(key, key, random() % 12000);
    ASSERT_LE(sieve.size(), room_for_four);
  }
  sieve.shrink_to(0);
  EXPECT_EQ(sieve.size(), 0U);
}

TEST(Doorkeeper, AdmitsASecondSightingWithinTheWindowOnly) {
  Doorkeeper doorkeeper;
  const std::uint64_t hash = hash_key("key");
  const TimePoint start(1h);
  EXPECT_FALSE(doorkeeper.admits(hash, start, 1s, false));
  EXPECT_TRUE(doorkeeper.admits(hash, start + 900ms, 1s, false));
  EXPECT_FALSE(doorkeeper.admits(hash, start + 2s, 1s, false));
  EXPECT_TRUE(doorkeeper.admits(hash, start + 5h, 24h, false));
}

TEST(Doorkeeper, WantsAThirdSightingBeforeAnythingIsEvicted) {
  Doorkeeper doorkeeper;
  const auto admits = [&](Duration at) {
    return doorkeeper.admits(hash_key("key"), TimePoint(1h + at), 1s, true);
  };
  EXPECT_EQ((std::vector{admits(0s), admits(500ms), admits(1s), admits(3s), admits(3s), admits(3s)}),
            (std::vector{false, false, true, false, false, true}));
}

TEST(Doorkeeper, AdmitsNextToNothingOfAScan) {
  Doorkeeper doorkeeper;
  int admitted = 0;
  for (int key = 0; key < 100000; ++key) {
    admitted += doorkeeper.admits(hash_key(std::to_string(key)), TimePoint(1h), 1s, false) ? 1 : 0;
  }
  EXPECT_LT(admitted, 10);
}

}  // namespace
}  // namespace sluice::routing
