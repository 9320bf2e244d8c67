// A server connection's greeting, merged gets and reply framing.
#include <gmock/gmock.h>

#include <deque>
#include <vector>

#include "proxy/protocol/memcached/commands.h"
#include "proxy/protocol/memcached/syntax.h"
#include "tests/unit/proxy/memcached_rig.h"

namespace sluice::memcached::rig {
namespace {

using pipeline::Greeting;
using routing::Outcome;
using testing::ElementsAre;
using testing::HasSubstr;

Greeting greet_after(pipeline::Codec& codec, Outcome outcome, std::string_view line) {
  const routing::Reply reply{outcome, Bytes::copy(line)};
  return codec.greet(&reply);
}

// A codec with the queues and buffers that a connection would give it.
class CodecBench {
 public:
  explicit CodecBench(std::string_view version = "VERSION 1.6.18\r\n") {
    codec->greet(nullptr);
    greet_after(*codec, Outcome::hit, version);
  }

  routing::Request& queue(routing::Request request) {
    unsent_.push(requests_.emplace_back(std::move(request)));
    return requests_.back();
  }
  routing::Request& queue(Command command) {
    routing::Request request;
    std::move(command).move_into(request);
    return queue(std::move(request));
  }
  void queue_gets(std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) queue(Retrieval{}.spell(key));
  }

  std::string written() {
    pipeline::Output output;
    while (!unsent_.empty()) codec->encode(unsent_, sent_, output);
    Peer server;
    PeerStream stream(server);
    output.write_to(stream);
    return server.take();
  }

  // The replies that `bytes` complete, when they arrive one at a time.
  std::vector<std::string> replies(std::string_view bytes) {
    using enum pipeline::Codec::Decoded;
    std::vector<std::string> completed;
    Bytes unasked;
    for (const char byte : bytes) {
      input_.prepare().front() = byte;
      input_.commit(1);
      for (auto decoded = reply; decoded != incomplete;) {
        decoded = codec->decode(input_, sent_.front(), unasked);
        if (decoded == garbage) return {"garbage"};
        if (decoded == reply) completed.emplace_back(sent_.pop().reply.bytes.view());
        if (decoded == again) unsent_.push(sent_.pop());
      }
    }
    return completed;
  }

  std::unique_ptr<pipeline::Codec> codec = protocol().make_codec({.reply_limit = 64});

 private:
  std::deque<routing::Request> requests_;
  pipeline::RequestQueue unsent_;
  pipeline::RequestQueue sent_;
  pipeline::Input input_;
};

TEST(MemcachedCodec, SendsThePasswordOnlyToAServerThatAsksForIt) {
  const pipeline::ConnectionSettings settings{.auth = config::Auth{"ann", "pw"}};
  const std::string_view demand = "CLIENT_ERROR unauthenticated\r\n";
  auto codec = protocol().make_codec(settings);
  EXPECT_EQ(codec->greet(nullptr).request.bytes.view(), "version\r\n");
  EXPECT_EQ(greet_after(*codec, Outcome::hit, "VERSION 1.6.18\r\n").status, Greeting::Status::ready);

  EXPECT_EQ(greet_after(*codec, Outcome::error, demand).request.bytes.view(), "set auth 0 0 6\r\nann pw\r\n");
  EXPECT_EQ(greet_after(*codec, Outcome::hit, "STORED\r\n").request.bytes.view(), "version\r\n");

  greet_after(*codec, Outcome::error, demand);
  EXPECT_EQ(greet_after(*codec, Outcome::error, "CLIENT_ERROR authentication failure\r\n").status,
            Greeting::Status::denied);
  EXPECT_EQ(greet_after(*protocol().make_codec({}), Outcome::error, demand).status, Greeting::Status::denied);
}

TEST(MemcachedCodec, MergesOnlyNeighbouringGetsOfOneKind) {
  CodecBench bench;
  bench.queue_gets({"a", "b"});
  bench.queue(spell_removal("a"));
  bench.queue_gets({"a"});
  bench.queue(Retrieval{true}.spell("c"));
  bench.queue(Retrieval{true}.spell("d"));
  EXPECT_EQ(bench.written(), "get a b\r\ndelete a\r\nget a\r\ngets c d\r\n");
}

TEST(MemcachedCodec, BoundsAMergedGet) {
  CodecBench bench;
  for (int count = 0; count < 129; ++count) bench.queue_gets({"a"});
  EXPECT_THAT(bench.written(), testing::EndsWith(" a a\r\nget a\r\n"));
}

TEST(MemcachedCodec, TakesAMergedAnswerApart) {
  CodecBench bench;
  bench.queue_gets({"x", "a", "a", "ab", "y", "z"});
  bench.written();
  const std::string a = "VALUE a 0 1\r\n1\r\n";
  const std::string ab = "VALUE ab 0 3\r\nEND\r\n";
  EXPECT_THAT(bench.replies(a + a + ab + "END\r\n"), ElementsAre("", a, a, ab, "", ""));

  bench.queue_gets({"a", "b", "c"});
  bench.written();
  EXPECT_THAT(bench.replies(a + "SERVER_ERROR no\r\n"),
              ElementsAre(a, "SERVER_ERROR no\r\n", "SERVER_ERROR no\r\n"));
}

TEST(MemcachedCodec, SkipsAReplyOverTheLimitAndNoOther) {
  CodecBench bench;
  bench.queue_gets({"big", "a", "big"});
  bench.queue(Retrieval{}.spell("b g"));
  bench.queue_gets({"a"});
  bench.written();
  const std::string body = std::string(99, '\n') + "\r\n";
  const std::string big = "VALUE big 0 99\r\n" + body;
  const std::string a = "VALUE a 0 1\r\n1\r\n";
  const auto too_large = HasSubstr("SERVER_ERROR sluice: ");
  EXPECT_THAT(bench.replies(big + a + big + "END\r\nVA 99\r\n" + body + a + "END\r\n"),
              ElementsAre(too_large, a, too_large, too_large, a));

  bench.queue_gets({"a", "a"});
  bench.written();
  bench.replies(a.substr(0, 14));
  bench.codec->skip_reply();
  EXPECT_THAT(bench.replies(a.substr(14) + a + "END\r\n"), ElementsAre(too_large, a));
}

TEST(MemcachedCodec, TakesAReplyThatDoesNotFitItsRequestForGarbage) {
  for (const std::string& reply : std::vector<std::string>{
           "VALUE b 0 1\r\nx\r\n", "VALUE a 0 1\r\nxyz", "VALUE a 0 -1\r\n", "STORED\r\n", "END\r\nEND\r\n",
           "-ERR unknown command\r\n", std::string(3000, 'x'),
           "SERVER_ERROR out of memory writing get response\r\n"}) {
    CodecBench bench;
    bench.queue_gets({"a"});
    bench.written();
    EXPECT_THAT(bench.replies(reply), ElementsAre("garbage")) << reply;
  }
}

TEST(MemcachedCodec, AValuesHeaderEndsWithItsLine) {
  CodecBench bench;
  bench.queue_gets({"a", "b"});
  bench.written();
  EXPECT_THAT(bench.replies("VALUE a\nb 0 1\r\nx\r\nEND\r\n"), ElementsAre("garbage"));
  EXPECT_FALSE(parse_value_header("VALUE a\nb 0 1\r\n"));
}

TEST(MemcachedCodec, KeepsRepliesWithLeaseFlagsFromBeingShared) {
  for (const std::string flags : {"", " W", " X W", " Z X", " Z", " kW"}) {
    CodecBench bench;
    const routing::Request& read = bench.queue(Retrieval{}.spell("a b"));
    bench.written();
    bench.replies("VA 1 f0" + flags + "\r\nW\r\n");
    EXPECT_EQ(read.cacheable, flags.empty() || flags == " kW") << flags;
  }
}

TEST(MemcachedCodec, SendsNoMetaCommandToAServerTooOldForIt) {
  CodecBench bench("VERSION 1.5.22\r\n");
  bench.queue(Storage{.returns_token = true}.spell("a", "flush_all"));
  EXPECT_EQ(bench.written(), "meta\r\n");
  EXPECT_THAT(bench.replies("ERROR\r\n"), ElementsAre("ERROR\r\n"));
}

// Each step is what the server is sent and what it answers.
Duration lifetime_after(std::string_view version,
                        const std::vector<std::pair<std::string, std::string>>& steps) {
  CodecBench bench(version);
  const routing::Request& question =
      bench.queue(protocol().dialect().ask_lifetime({.key = Bytes::literal("a")}));
  for (const auto& [command, reply] : steps) {
    EXPECT_EQ(bench.written(), command);
    bench.replies(reply);
  }
  EXPECT_EQ(bench.written(), "");
  EXPECT_EQ(question.reply.outcome, Outcome::hit);
  return protocol().dialect().lifetime(question.reply);
}

TEST(MemcachedCodec, LearnsALifetimeWithoutKeepingALease) {
  const std::string_view old = "VERSION 1.6.18\r\n";
  const std::string_view recent = "VERSION 1.6.24\r\n";
  const std::pair<std::string, std::string> minus_one{"me a\r\n", "ME a exp=-1 la=0 cas=4\r\n"};
  const std::string check = "mg a u t c\r\n";
  EXPECT_EQ(lifetime_after(recent, {{"me a\r\n", "ME a exp=30 la=0\r\n"}}), std::chrono::seconds(29));
  EXPECT_EQ(lifetime_after(old, {{"me a\r\n", "ME a exp=-30 la=0\r\n"}}), std::chrono::seconds(29));
  EXPECT_EQ(lifetime_after(recent, {minus_one}), Duration::max());
  EXPECT_EQ(lifetime_after(old, {minus_one, {check, "HD t-1 c4\r\n"}}), Duration::max());
  EXPECT_EQ(lifetime_after(old, {minus_one, {check, "HD t1 c4\r\n"}}), Duration::zero());
  EXPECT_EQ(lifetime_after(old, {minus_one, {check, "HD t-1 c4 X W\r\n"}, {"md a I C4\r\n", "EX\r\n"}}),
            Duration::zero());
}

}  // namespace
}  // namespace sluice::memcached::rig
