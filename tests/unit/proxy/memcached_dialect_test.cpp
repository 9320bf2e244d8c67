// What policies ask of Memcached.
#include <gmock/gmock.h>

#include <set>
#include <string>

#include "config/values.h"
#include "proxy/protocol/memcached/commands.h"
#include "proxy/protocol/memcached/dialect.h"
#include "proxy/protocol/memcached/keys.h"

namespace sluice::memcached {
namespace {

using namespace std::chrono_literals;
using routing::Condition;
using routing::ExpiryRule;
using routing::Kind;
using routing::Outcome;
using routing::Request;

std::string limited(std::string_view command, ExpiryRule rule) {
  rule.unix_time = 1'800'000'000s;
  Request write{.bytes = Bytes::copy(command)};
  dialect().limit_expiry(write, rule);
  return std::string(write.bytes.view());
}

Request meta_request(std::string_view command, Kind kind) {
  return {.bytes = Bytes::copy(command), .kind = kind, .form = static_cast<std::uint8_t>(Form::meta)};
}

TEST(MemcachedDialect, CapsEveryWayOfSettingAnExpiry) {
  const std::vector<std::pair<std::string_view, std::string_view>> rewritten{
      {"set a 9 0 1\r\n0\r\n", "set a 9 60 1\r\n0\r\n"},
      {"cas a 0 999 1 5\r\nx\r\n", "cas a 0 60 1 5\r\nx\r\n"},
      {"add a 0 1800000999 0\r\n\r\n", "add a 0 60 0\r\n\r\n"},
      {"touch a 0\r\n", "touch a 60\r\n"},
      {"gats 2592000 a\r\n", "gats 60 a\r\n"},
      {"ms T1 2 c\r\nT5\r\n", "ms T1 2 c T60\r\nT5\r\n"},
      {"ms a 0 T+99 c\r\n\r\n", "ms a 0 T60 c\r\n\r\n"},
      {"mg a N0 R99 T99 v\r\n", "mg a N60 R99 T60 v\r\n"},
      {"ma a q N99\r\nmn\r\n", "ma a q N60\r\nmn\r\n"},
      {"md a I T99\r\n", "md a I T60\r\n"},
  };
  for (const auto& [command, expected] : rewritten) EXPECT_EQ(limited(command, {.max = 60s}), expected);

  for (const std::string_view kept :
       {"set a 0 30 0\r\n\r\n", "set a 0 -1 0\r\n\r\n", "set a 0 1800000030 0\r\n\r\n", "touch a 2592001\r\n",
        "append a 0 0 0\r\n\r\n", "ms a 0 MA\r\n\r\n", "incr a 99\r\n", "ma a\r\n", "delete a\r\n", ""}) {
    EXPECT_EQ(limited(kept, {.max = 60s}), kept);
  }
}

TEST(MemcachedDialect, NeverRoundsAnExpiryToNeverOrIntoThePast) {
  EXPECT_EQ(limited("touch a 1\r\n", {.scale = 0.5}), "touch a 1\r\n");
  EXPECT_EQ(limited("touch a 0\r\n", {.scale = 0.5}), "touch a 0\r\n");
  EXPECT_EQ(limited("touch a 0\r\n", {.fallback = 3'000'000s}), "touch a 1803000000\r\n");
  EXPECT_EQ(dialect().put({}, "a", "x", 10ms, Condition::always).bytes.view(), "set a 0 1 1\r\nx\r\n");
  EXPECT_EQ(dialect().put({}, "a", "x", 3'000'000s, Condition::if_absent).bytes.view(),
            "add a 0 2592000 1\r\nx\r\n");
}

TEST(MemcachedDialect, FlipsTokensBothWays) {
  const auto request = [](std::string_view bytes) {
    Request flipped{.bytes = Bytes::copy(bytes)};
    dialect().flip_request_token(flipped, 8);
    return std::string(flipped.bytes.view());
  };
  const auto reply = [](std::string_view bytes) {
    Request flipped{.reply = {Outcome::hit, Bytes::copy(bytes)}};
    dialect().flip_reply_token(flipped, 8);
    return std::string(flipped.reply.bytes.view());
  };
  EXPECT_EQ(request("cas a 0 0 2 3\r\nC3\r\n"), "cas a 0 0 2 11\r\nC3\r\n");
  EXPECT_EQ(request("md C1 C11 E1\r\n"), "md C1 C3 E9\r\n");
  EXPECT_EQ(request("ma a C0\r\n"), "ma a C0\r\n");
  EXPECT_EQ(request("ma a C8\r\n"), "ma a C8\r\n");
  EXPECT_EQ(reply("VALUE c1 0 2 3\r\nc3\r\n"), "VALUE c1 0 2 11\r\nc3\r\n");
  EXPECT_EQ(reply("VALUE c1 0 0\r\n\r\n"), "VALUE c1 0 0\r\n\r\n");
  EXPECT_EQ(reply("VA 2 kc1 c3\r\nc3\r\n"), "VA 2 kc1 c11\r\nc3\r\n");
  EXPECT_EQ(reply("ME cas=1 exp=-1 cas=3 cls=1\r\n"), "ME cas=1 exp=-1 cas=11 cls=1\r\n");
  EXPECT_EQ(reply("NS c0\r\n"), "NS c0\r\n");
}

TEST(MemcachedDialect, AnswersForAServerInItsOwnWords) {
  EXPECT_EQ(dialect().miss(dialect().get({}, "a"))->bytes.view(), "");
  EXPECT_EQ(dialect().miss(meta_request("mg YQ== v O1 c k b\r\n", Kind::read))->bytes.view(),
            "EN O1 kYQ== b\r\n");
  EXPECT_EQ(dialect().acknowledgement(meta_request("ms b 1 k c\r\nO\r\n", Kind::store)).bytes.view(),
            "HD kb c0\r\n");
  EXPECT_EQ(dialect().acknowledgement(meta_request("md a O1\r\n", Kind::remove)).bytes.view(), "NF O1\r\n");
  EXPECT_EQ(dialect().acknowledgement(dialect().remove({}, "a")).bytes.view(), "NOT_FOUND\r\n");
  EXPECT_EQ(dialect().refusal("a\r\nb").bytes.view(), "SERVER_ERROR sluice: a??b\r\n");
}

TEST(MemcachedDialect, ActsOnKeysOfAnyBytes) {
  EXPECT_EQ(dialect().remove({}, "a\nb").bytes.view(), "md YQpi b\r\n");
  EXPECT_EQ(dialect().append({}, "a b", "x").bytes.view(), "ms YSBi 1 b MA\r\nx\r\n");
  EXPECT_THAT(dialect().remove({}, std::string(200, ' ')).bytes.view(),
              testing::StartsWith("delete __sluice:key#"));
  EXPECT_EQ(dialect().value({Outcome::hit, Bytes::literal("VALUE a 0 2\r\n\r\n\r\n")}).view(), "\r\n");
  EXPECT_EQ(dialect().value(dialect().hit({.key = Bytes::copy(std::string(200, '\n'))}, "x")).view(), "x");
  EXPECT_EQ(dialect().value({Outcome::hit, Bytes::literal("VA 1 f0\r\nx\r\n")}).view(), "x");
}

TEST(MemcachedDialect, SiblingsAreLegalReservedAndDistinct) {
  std::set<std::string> names;
  for (const std::string& key :
       std::vector<std::string>{"a", "a b", "a\nb", std::string(250, 'k'), std::string(249, 'k') + "x"}) {
    for (const std::string_view purpose : {"lease", "copy"}) {
      const Bytes name = dialect().sibling(purpose, key);
      EXPECT_TRUE(is_plain_key(name) && name.view().starts_with(config::reserved_prefix)) << name.view();
      EXPECT_TRUE(names.emplace(name.view()).second);
    }
  }
}

TEST(MemcachedDialect, DecodesBase64AsLenientlyAsAServer) {
  EXPECT_EQ(decode_base64_key("Y.W-Jj")->view(), "abc");
  EXPECT_EQ(decode_base64_key("YQ==YWJj")->view(), "a");
  for (const std::string_view bad : {"YQ", "Y===", "!!!!"}) EXPECT_FALSE(decode_base64_key(bad)) << bad;
}

}  // namespace
}  // namespace sluice::memcached
