// An expiry rule applies to every way in which a Redis write can state, keep or drop an expiry time.
#include <gtest/gtest.h>

#include "proxy/protocol/redis/dialect.h"
#include "proxy/protocol/redis/resp.h"
#include "tests/unit/proxy/redis/command_line.h"

namespace sluice::redis {
namespace {

// The commands that are sent in place of `line`, under a cap of 10 s at the Unix time 1000.
std::string with_expiry_capped(std::string_view line) {
  routing::Request write{
      .bytes = encode_command(pieces_of(line, ' ')), .key = Bytes::copy("k"), .kind = routing::Kind::update};
  Dialect().limit_expiry(write, {.max = 10s, .unix_time = 1000s});
  std::string sent;
  int commands = 0;
  for (Reader reader(write.bytes); !reader.done(); ++commands) {
    for (const auto word : arguments_of(reader.value())) sent.append(word).append(" ");
    sent.back() = ';';
  }
  EXPECT_EQ(write.dropped_replies, commands - 1) << line;
  return sent;
}

TEST(RedisExpiry, AStatedTimeIsCapped) {
  EXPECT_EQ(with_expiry_capped("SET k v ex 60 NX"), "SET k v PX 10000 NX;");
  EXPECT_EQ(with_expiry_capped("SET k v EXAT 1005"), "SET k v PX 5000;");
  EXPECT_EQ(with_expiry_capped("SETEX k 9223372036854775807 v"), "PSETEX k 10000 v;");
  EXPECT_EQ(with_expiry_capped("GETEX k PXAT 2000000"), "GETEX k PX 10000;");
  EXPECT_EQ(with_expiry_capped("EXPIRE k 60 GT"), "PEXPIRE k 10000 GT;");
  EXPECT_EQ(with_expiry_capped("RESTORE k 2000000 absttl ABSTTL"), "RESTORE k 10000 absttl;");
}

TEST(RedisExpiry, AValueIsNotMistakenForAnOption) {
  EXPECT_EQ(with_expiry_capped("SET k EX"), "SET k EX PX 10000;");
  EXPECT_EQ(with_expiry_capped("SET k v IFEQ KEEPTTL"), "SET k v IFEQ KEEPTTL PX 10000;");
}

TEST(RedisExpiry, APastOrMalformedTimeIsLeftToTheServer) {
  for (const std::string line : {"EXPIRE k -1", "EXPIREAT k 999", "SET k v EX x", "SET k v EX"}) {
    EXPECT_EQ(with_expiry_capped(line), line + ";");
  }
}

TEST(RedisExpiry, AnyOtherWriteIsFollowedByTheCap) {
  for (const std::string line :
       {"HSET k f v", "PERSIST k", "SET k v KEEPTTL", "GETEX k PERSIST", "RESTORE k 0 x"}) {
    EXPECT_EQ(with_expiry_capped(line), line + ";PEXPIRE k 10000 LT;");
  }
}

}  // namespace
}  // namespace sluice::redis
