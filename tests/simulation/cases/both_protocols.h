// A fixture whose tests run once for each protocol, and fail if the proxies leave memory behind.
#pragma once

#include <gtest/gtest.h>

#include "routing/core/memory.h"
#include "tests/simulation/rig/world.h"

namespace sluice::simulation {

class BothProtocols : public testing::TestWithParam<config::Protocol> {
  struct LeakCheck {
    ~LeakCheck() { EXPECT_EQ(memory::in_use(), before); }
    std::size_t before = memory::in_use();
  } leak_check_;

 protected:
  [[nodiscard]] static bool is_redis() { return GetParam() == config::Protocol::redis; }

  World world{GetParam()};
};

}  // namespace sluice::simulation

// Declares a suite for TEST_P.
// NOLINTBEGIN(bugprone-macro-parentheses): the name of a class cannot stand in parentheses
#define SLUICE_SUITE_FOR_BOTH_PROTOCOLS(Suite)                                                             \
  class Suite : public BothProtocols {};                                                                   \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(config::Protocol::redis, config::Protocol::memcached), \
                           [](const auto& test) { return test.index == 0 ? "redis" : "memcached"; })
// NOLINTEND(bugprone-macro-parentheses)
