#include "routing/core/popularity.h"

#include <gtest/gtest.h>

#include "tests/unit/routing/hand_loop.h"

namespace sluice::routing {
namespace {

class PopularityTest : public testing::Test {
 public:
  // Each round takes a quarter of a second.
  void run(int rounds, int steps_per_round, const std::function<void()>& step) {
    for (; rounds != 0; --rounds) {
      for (int count = 0; count < steps_per_round; ++count) step();
      loop.advance(250ms);
      popularity.end_round();
    }
  }
  void read_new_key() { popularity.observe("cold:" + std::to_string(++cold_keys), false, route); }

  HandLoop loop;
  PopularKeys findings;
  Popularity popularity{loop, findings};
  std::shared_ptr<RouteStats> route = std::make_shared<RouteStats>(1);
  int cold_keys = 0;
};

TEST_F(PopularityTest, FindsAHotKeyAmongColdOnesAndItsRate) {
  run(4, 2000, [this] {
    popularity.observe("hot", false, route);
    for (int count = 0; count < 4; ++count) read_new_key();
  });
  ASSERT_FALSE(findings.get().empty());
  const PopularKey top = findings.get().front();
  EXPECT_EQ(top.name, "hot");
  EXPECT_NEAR(top.reads_per_second, 8000, 1600);
  EXPECT_NEAR(top.share_of_reads, 0.2, 0.04);
}

TEST_F(PopularityTest, ForgetsAKeyThatCools) {
  run(2, 500, [this] { popularity.observe("hot", false, route); });
  EXPECT_EQ(popularity.latest().size(), 1U);
  run(16, 500, [this] { read_new_key(); });
  EXPECT_TRUE(popularity.latest().empty());
}

TEST_F(PopularityTest, CountsReadsByRouteAndWritesOnAnyRoute) {
  const auto other = std::make_shared<RouteStats>(1);
  run(1, 100, [&] {
    popularity.observe("key", false, route);
    popularity.observe("key", false, other);
    popularity.observe("key", false, other);
    popularity.observe("key", true, route);
  });
  const auto& keys = popularity.latest();
  ASSERT_EQ(keys.size(), 2U);
  EXPECT_EQ(keys[0].route, other);
  EXPECT_EQ(keys[0].reads_per_second, 800);
  EXPECT_EQ(keys[0].writes_per_second, 400);
  EXPECT_EQ(keys[1].route, route);
  EXPECT_EQ(keys[1].reads_per_second, 400);
}

TEST_F(PopularityTest, KeepsOnlyTheStartOfALongName) {
  run(1, 10, [this] { popularity.observe(std::string(5000, 'k'), false, route); });
  EXPECT_EQ(popularity.latest().at(0).name.size(), Popularity::longest_name);
}

}  // namespace
}  // namespace sluice::routing
