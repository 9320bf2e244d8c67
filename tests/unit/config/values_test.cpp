#include "config/values.h"

#include <gtest/gtest.h>

#include "config/text.h"

namespace sluice::config {
namespace {

TEST(Values, Addresses) {
  EXPECT_EQ(parse_address("cache-0.svc:6379"), (Address{"cache-0.svc", 6379}));
  EXPECT_EQ(parse_address("[::1]:65535"), (Address{"::1", 65535}));
  EXPECT_EQ(parse_address("unix:/run/a:b.sock"), (Address{.path = "/run/a:b.sock"}));
  for (const auto* text :
       {"", "host", ":1", "host:", "host:0", "host:65536", "host:-1", "host:1x", "::1:6379", "[host]:1",
        "a b:1", "10.0.0:1", "10.0.0.256:1", "redis://host:1", "host:6379:1", "unix:"}) {
    EXPECT_FALSE(parse_address(text)) << text;
  }
  EXPECT_FALSE(parse_address("unix:" + std::string(108, 'x')));
}

TEST(Values, LocalAddresses) {
  for (const auto* host : {"127.0.0.1", "127.9.9.9", "::1", "0:0:0:0:0:0:0:1", "LocalHost"})
    EXPECT_TRUE(is_local({host, 1})) << host;
  for (const auto* host : {"0.0.0.0", "::", "10.0.0.1", "127.example.com", "cache"})
    EXPECT_FALSE(is_local({host, 1})) << host;
}

TEST(Values, Durations) {
  EXPECT_EQ(parse_duration("0"), 0ms);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("1.1s"), 1100ms);
  EXPECT_EQ(parse_duration("1m30s"), 90s);
  EXPECT_EQ(parse_duration("2 d"), 48h);
  for (const auto* text :
       {"", "5", "s", "-1s", "1x", "0.5ms", "1M", "1,5s", "1.2.3s", "1s2", "99999999999999999999d"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
  EXPECT_EQ(format_duration(90s), "90s");
  EXPECT_EQ(format_duration(2h), "2h");
}

TEST(Values, Sizes) {
  EXPECT_EQ(parse_size("4096"), 4096U);
  EXPECT_EQ(parse_size("64MiB"), 64 * mebibyte);
  EXPECT_EQ(parse_size("512Mi"), 512 * mebibyte);
  EXPECT_EQ(parse_size("1.5 gb"), 1'500'000'000U);
  for (const auto* text : {"", "MiB", "64M", "-1", "1MiB2", "1,024", "99999999999GiB"})
    EXPECT_FALSE(parse_size(text)) << text;
  EXPECT_EQ(format_size(1536 * kibibyte), "1536KiB");
}

TEST(Values, PrintableTextHasNoControlCharacters) {
  EXPECT_EQ(printable("é \"a\\b\""), "é \"a\\b\"");
  EXPECT_EQ(escaped("é\n\\n\xff"), R"(é\n\\n\xff)");
  EXPECT_EQ(printable("a\tb\x1b[2J\n"), R"(a\tb\x1b[2J\n)");
}

}  // namespace
}  // namespace sluice::config
