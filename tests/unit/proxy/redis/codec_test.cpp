// What a server connection does when a script's error reads as more than one reply.
#include "proxy/protocol/redis/codec.h"

#include <gmock/gmock.h>

#include "proxy/protocol/redis/resp.h"
#include "tests/unit/proxy/memcached_rig.h"

namespace sluice::redis {
namespace {

using testing::ElementsAre;

// One client's script, and another's GET behind it.
class ScriptThenRead {
 public:
  explicit ScriptThenRead(const std::string& echo_reply = "$0\r\n\r\n") {
    codec_.greet(nullptr);
    const routing::Reply greeted{routing::Outcome::hit, Bytes::copy("+PONG\r\n" + echo_reply)};
    codec_.greet(&greeted);
    set_form(script_, Form::script);
    pipeline::RequestQueue unsent;
    unsent.push(script_);
    unsent.push(read_);
    pipeline::Output output;
    while (!unsent.empty()) codec_.encode(unsent, sent_, output);
    memcached::rig::Peer server;
    memcached::rig::PeerStream stream(server);
    output.write_to(stream);
    Reader commands(server.received);
    commands.value();
    if (const auto words = arguments_of(commands.value()); words.front() == "ECHO") {
      marker = bulk_reply(words.back()).bytes.view();
    }
  }

  // The replies that are handed out as `bytes` arrive one by one.
  std::vector<std::string> replies_to(std::string_view bytes) {
    std::vector<std::string> replies;
    pipeline::Input input;
    Bytes push;
    for (const char byte : bytes) {
      input.prepare().front() = byte;
      input.commit(1);
      Codec::Decoded decoded{};
      while ((decoded = codec_.decode(input, sent_.front(), push)) == Codec::Decoded::reply) {
        replies.emplace_back(sent_.pop().reply.bytes.view());
      }
      if (decoded != Codec::Decoded::garbage) continue;
      replies.emplace_back("closed");
      break;
    }
    return replies;
  }

  std::string marker;

 private:
  Codec codec_{{.reply_limit = 1000}};
  routing::Request script_{.bytes = encode_command({"EVAL", "fail()", "0"})};
  routing::Request read_{.bytes = encode_command({"GET", "key"})};
  pipeline::RequestQueue sent_;
};

TEST(RedisScriptMarkers, AreNoPartOfAnyReply) {
  ScriptThenRead connection;
  ASSERT_NE(connection.marker, "");
  EXPECT_THAT(connection.replies_to("-ERR a\r\n" + connection.marker + "+read\r\n"),
              ElementsAre("-ERR a\r\n", "+read\r\n"));
}

TEST(RedisScriptMarkers, KeepTheRestOfAnErrorFromTheNextRequest) {
  ScriptThenRead connection;
  EXPECT_THAT(connection.replies_to("-ERR a\r\n+b\r\n" + connection.marker + "+read\r\n"),
              ElementsAre("-ERR a\r\n", "closed"));
}

TEST(RedisScriptMarkers, KeepLaterRepliesFromTheScript) {
  ScriptThenRead connection;
  EXPECT_THAT(connection.replies_to("*2\r\n-ERR a\r\n*2\r\n" + connection.marker + "+read\r\n+more\r\n"),
              ElementsAre("closed"));
}

TEST(RedisScriptMarkers, CannotBePassedOffAsRefused) {
  const std::string busy = "-BUSY x\r\n";
  EXPECT_THAT(ScriptThenRead().replies_to(busy + busy + "+forged\r\n"), ElementsAre(busy, "closed"));
}

TEST(RedisScriptMarkers, AreLeftOutOnlyWhereEchoIsForbidden) {
  ScriptThenRead forbidden("-NOPERM echo\r\n");
  EXPECT_EQ(forbidden.marker, "");
  EXPECT_THAT(forbidden.replies_to(":1\r\n+read\r\n"), ElementsAre(":1\r\n", "+read\r\n"));
  EXPECT_NE(ScriptThenRead("-LOADING the dataset\r\n").marker, "");
  EXPECT_NE(ScriptThenRead("-BUSY Redis is busy\r\n").marker, "");
}

}  // namespace
}  // namespace sluice::redis
