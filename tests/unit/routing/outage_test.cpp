#include <gtest/gtest.h>

#include "routing/algorithms/health.h"
#include "routing/policies/gutter_marks.h"

namespace sluice::routing {
namespace {

constexpr config::Health three_failures{.failures = 3, .probe_every = 1s};

void take_down(Health& health, TimePoint now) {
  EXPECT_FALSE(health.fail(three_failures, now));
  EXPECT_FALSE(health.fail(three_failures, now));
  EXPECT_TRUE(health.fail(three_failures, now));
}

TEST(Health, OnlyFailuresInARowTakeAServerDownAndOnlyRecoveryBringsItBack) {
  Health health;
  health.fail(three_failures, {});
  health.fail(three_failures, {});
  health.answer();
  take_down(health, {});
  EXPECT_FALSE(health.fail(three_failures, {}));
  health.answer();
  EXPECT_FALSE(health.up());
  EXPECT_TRUE(health.restore({}));
  EXPECT_TRUE(health.up());
  EXPECT_FALSE(health.restore({}));
}

TEST(Health, AFlappingServerIsProbedLessOftenUntilItHasBeenStable) {
  Health health;
  TimePoint now(1h);
  for (const auto expected : {1s, 2s, 4s, 8s, 16s, 16s}) {
    take_down(health, now += 1s);
    EXPECT_EQ(health.probe_delay(three_failures, 0), expected);
    health.restore(now);
  }
  take_down(health, now + 10s);
  EXPECT_EQ(health.probe_delay(three_failures, 0), 1s);
  EXPECT_EQ(health.probe_delay(three_failures, 0.5), 875ms);
}

TEST(GutterMarks, AMarkLastsForOneOutage) {
  GutterMarks marks(10);
  const auto first = marks.now(1, 7);
  marks.mark(first, 7);
  EXPECT_TRUE(marks.marked(first, 7));
  EXPECT_FALSE(marks.marked(first, 8));
  const auto second = marks.now(2, 7);
  marks.mark(first, 7);
  EXPECT_FALSE(marks.marked(second, 7));
}

TEST(GutterMarks, AMissedWriteVoidsTheMarkAndOneThatIsUnderWay) {
  GutterMarks marks(10);
  const auto before = marks.now(1, 7);
  marks.mark(before, 7);
  marks.spoil(7);
  marks.mark(before, 7);
  const auto after = marks.now(1, 7);
  EXPECT_FALSE(marks.marked(after, 7));
  marks.mark(after, 7);
  EXPECT_TRUE(marks.marked(after, 7));
}

TEST(GutterMarks, ForgetsRatherThanGrows) {
  GutterMarks marks(2);
  for (const std::uint64_t key : {1, 2, 3}) marks.mark(marks.now(1, key), key);
  EXPECT_FALSE(marks.marked(marks.now(1, 1), 1));
  EXPECT_TRUE(marks.marked(marks.now(1, 3), 3));
}

}  // namespace
}  // namespace sluice::routing
