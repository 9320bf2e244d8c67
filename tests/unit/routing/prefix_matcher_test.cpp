#include "routing/algorithms/prefix_matcher.h"

#include <gtest/gtest.h>

#include <random>

namespace sluice::routing {
namespace {

TEST(PrefixMatcher, TakesTheLongestPrefix) {
  const PrefixMatcher matcher(std::vector<std::string>{"user:", "", "user:admin:"});
  EXPECT_EQ(matcher.match("user:admin:1"), 2U);
  EXPECT_EQ(matcher.match("user:admin"), 0U);
  EXPECT_EQ(matcher.match("user"), 1U);
  EXPECT_EQ(matcher.match(""), 1U);
}

TEST(PrefixMatcher, AgreesWithASearchOfEveryPrefix) {
  std::mt19937 random(1);
  const auto word = [&] {
    std::string text(random() % 6, ' ');
    for (char& letter : text) letter = std::string_view("a\0\xff", 3)[random() % 3];
    return text;
  };
  for (std::size_t round = 0; round < 200; ++round) {
    std::vector<std::string> prefixes(round % 20);
    for (auto& prefix : prefixes) prefix = word();
    const PrefixMatcher matcher(prefixes);
    for (int trial = 0; trial < 50; ++trial) {
      const auto key = word();
      auto longest = PrefixMatcher::no_match;
      for (std::size_t i = 0; i < prefixes.size(); ++i) {
        const bool is_longer =
            longest == PrefixMatcher::no_match || prefixes[i].size() > prefixes[longest].size();
        if (key.starts_with(prefixes[i]) && is_longer) longest = i;
      }
      ASSERT_EQ(matcher.match(key), longest);
    }
  }
}

}  // namespace
}  // namespace sluice::routing
