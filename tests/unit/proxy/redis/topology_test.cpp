// Reading what Cluster nodes say: their slots, and their reasons for turning a request away.
#include <gtest/gtest.h>

#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/topology/bounce.h"
#include "proxy/protocol/redis/topology/cluster_view.h"

namespace sluice::redis {
namespace {

using routing::Outcome;
using Reason = Bounce::Kind;

Bounce bounce_for(std::string_view reply, Outcome outcome = Outcome::error,
                  routing::Kind kind = routing::Kind::update) {
  return bounce_of({.reply = {outcome, Bytes::literal(reply)}, .kind = kind});
}

TEST(ClusterSlots, MatchTheServers) {
  EXPECT_EQ(routing::key_slot("123456789"), 0x31C3U);
  EXPECT_EQ(routing::key_slot("a{123456789}b{c}"), 0x31C3U);
  EXPECT_NE(routing::key_slot("{}{123456789}"), 0x31C3U);
}

TEST(Bounce, NamesItsTarget) {
  EXPECT_EQ(bounce_for("-MOVED 7 ::1:6380\r\n").target, (config::Address{"::1", 6380, {}}));
  EXPECT_EQ(bounce_for("-ASK 7 :6380\r\n").target, (config::Address{"", 6380, {}}));
  for (const auto* reply :
       {"-MOVED 7 host:0\r\n", "-MOVED 7 host:65536\r\n", "-ASK me:1\r\n", "-MOVED \r\n"}) {
    EXPECT_EQ(bounce_for(reply).kind, Reason::none) << reply;
  }
}

TEST(Bounce, IsNeverAWriteThatMayHaveRun) {
  EXPECT_EQ(bounce_for("-ERR\r\n", Outcome::unknown).kind, Reason::none);
  EXPECT_EQ(bounce_for("-ERR\r\n", Outcome::unknown, routing::Kind::read).kind, Reason::unavailable);
  EXPECT_EQ(bounce_for("-ERR\r\n", Outcome::unreached).kind, Reason::unavailable);
  EXPECT_EQ(bounce_for("+OK\r\n+QUEUED\r\n*1\r\n-MOVED 7 a:1\r\n", Outcome::hit).kind, Reason::none);
  EXPECT_EQ(bounce_for("+OK\r\n-MOVED 7 a:1\r\n-EXECABORT Discarded\r\n", Outcome::hit).kind, Reason::moved);
}

TEST(Bounce, IsAnyRefusalThatTimeWillEnd) {
  EXPECT_EQ(bounce_for("-TRYAGAIN Slot is being trimmed\r\n").kind, Reason::unavailable);
  const auto* loading = "+OK\r\n-LOADING Redis is loading the dataset in memory\r\n-EXECABORT Discarded\r\n";
  EXPECT_EQ(bounce_for(loading, Outcome::hit).kind, Reason::unavailable);
}

TEST(Bounce, IsNeverTheErrorOfAScriptThatWasSentBare) {
  const auto bounces = [](std::string_view reply, Outcome outcome) {
    routing::Request script{.reply = {outcome, Bytes::literal(reply)}, .kind = routing::Kind::update};
    set_form(script, Form::script);
    return static_cast<bool>(bounce_of(script));
  };
  EXPECT_FALSE(bounces("-MOVED 7 a:1\r\n", Outcome::error));
  EXPECT_FALSE(bounces("-READONLY You can't write against a read only replica.\r\n", Outcome::error));
  EXPECT_FALSE(bounces("-LOADING Redis is loading the dataset in memory\r\n", Outcome::unreached));
  EXPECT_TRUE(bounces("-ERR sluice: server a:1 is down\r\n", Outcome::unreached));
}

TEST(ClusterView, ListsEmptyPrimariesAsTheOthersAreNamedAndLeavesOutFailedOnes) {
  const auto view = read_cluster_view(
      "*2\r\n*4\r\n:0\r\n:16383\r\n*2\r\n$1\r\nb\r\n:2\r\n*2\r\n$0\r\n\r\n:3\r\n"
      "*3\r\n:5\r\n:16384\r\n*2\r\n$1\r\nx\r\n:9\r\n",
      "id 10.0.0.2:2@12,b master - 0 0 4 connected 0-16383\n"
      "id :3@13 myself,slave id 0 0 4 connected\n"
      "id 10.0.0.1:1@11,a,shard-id=1 master - 0 0 0 connected [7-<-id]\n"
      "id 10.0.0.4:4@14,d master,fail - 0 0 3 disconnected\n",
      "asked");
  EXPECT_EQ(view.epoch, 4);
  const routing::Membership expected{.members = {{.address = {"a", 1, {}}}, {.address = {"b", 2, {}}}},
                                     .slots = {{0, 16383, 1}},
                                     .replicas = {{{"asked", 3, {}}, 1}}};
  EXPECT_EQ(view.membership, expected);
}

}  // namespace
}  // namespace sluice::redis
