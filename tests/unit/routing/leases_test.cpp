#include "routing/policies/leases.h"

#include <gtest/gtest.h>

#include "routing/core/task.h"
#include "tests/unit/routing/hand_loop.h"

namespace sluice::routing {
namespace {

using Claim = Leases::Claim;

class LeasesTest : public testing::Test {
 public:
  Claim claim(std::uint64_t wanted = key) { return leases->claim(wanted, loop.now(), 1s).claim; }
  void expect_fill() { leases->expect_fill(key, loop.now(), loop.now() + 1s); }
  Leases::Fill fill() { return leases->take_fill(key, loop.now()); }

  Job wait(bool* woken) {
    const auto sleeper = std::make_shared<Sleeper>(loop);
    if (leases->join(key, loop.now(), *sleeper)) co_await sleeper->until(loop.now() + 1s);
    leases->leave(key, *sleeper);
    *woken = true;
  }

  static constexpr std::uint64_t key = 7;
  static constexpr std::uint64_t same_set = 1 << 20;
  HandLoop loop;
  std::unique_ptr<Leases> leases = std::make_unique<Leases>();
};

TEST_F(LeasesTest, OneClaimIsGrantedUntilTheLeaseEnds) {
  EXPECT_EQ(claim(), Claim::granted);
  EXPECT_EQ(claim(), Claim::taken);
  EXPECT_EQ(claim(key + 1), Claim::granted);
  leases->end(key);
  EXPECT_FALSE(leases->running(key, loop.now()));
  EXPECT_EQ(claim(), Claim::granted);
}

TEST_F(LeasesTest, ALeaseThatRanOutIsNotGrantedAgainForAWhile) {
  claim();
  loop.advance(1s);
  EXPECT_EQ(claim(), Claim::useless);
  loop.advance(19s);
  EXPECT_EQ(claim(), Claim::granted);
  loop.advance(1s);
  leases->end(key);
  EXPECT_EQ(claim(), Claim::granted);
}

TEST_F(LeasesTest, AWaiterWakesAtTheEndOrAtItsDeadline) {
  for (const bool ended : {true, false}) {
    bool woken = false;
    claim();
    wait(&woken);
    loop.advance(500ms);
    EXPECT_FALSE(woken);
    if (ended) leases->end(key);
    loop.advance(ended ? 0ms : 500ms);
    EXPECT_TRUE(woken);
  }
}

TEST_F(LeasesTest, NoRunningLeaseOrExpectedFillIsPushedOut) {
  expect_fill();
  claim(key + same_set);
  Claim last = Claim::granted;
  for (std::uint64_t other = 2; other < 100; ++other) last = claim(key + (other * same_set));
  EXPECT_EQ(last, Claim::useless);
  EXPECT_EQ(claim(key + same_set), Claim::taken);
  EXPECT_TRUE(fill().took);
}

TEST_F(LeasesTest, EveryFillExpectedAtARevocationIsStale) {
  expect_fill();
  expect_fill();
  loop.advance(300ms);
  leases->revoke(key, loop.now());
  const Leases::Fill first = fill();
  EXPECT_TRUE(first.stale);
  EXPECT_EQ(first.took, 300ms);
  EXPECT_TRUE(fill().stale);
  EXPECT_FALSE(fill().stale);
}

TEST_F(LeasesTest, ARevocationReachesNeitherALaterMissNorALateFill) {
  leases->revoke(key, loop.now());
  expect_fill();
  EXPECT_FALSE(fill().stale);
  expect_fill();
  leases->revoke(key, loop.now());
  loop.advance(1s);
  EXPECT_FALSE(fill().stale);
}

}  // namespace
}  // namespace sluice::routing
