// The request parser and the reply framer give the same result however their input is cut.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "proxy/protocol/redis/reply_framer.h"
#include "proxy/protocol/redis/request_parser.h"

namespace sluice::redis {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

// What the parser makes of `text` when it arrives `piece` bytes at a time. Words end in a bar.
std::vector<std::string> parse_in_pieces(std::string_view text, std::size_t piece, std::size_t limit) {
  using Status = RequestParser::Status;
  RequestParser parser;
  parser.most_words = 4;
  pipeline::Input input;
  std::vector<std::string> results;
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const std::span<char> room = input.prepare();
    const std::size_t size = text.copy(room.data(), std::min(piece, room.size()));
    input.commit(size);
    text.remove_prefix(size);
    Bytes bytes;
    for (Status status{}; (status = parser.parse(input, limit, bytes, words)) != Status::incomplete;) {
      if (status == Status::nothing) continue;
      std::string& result = results.emplace_back();
      if (status == Status::command) {
        for (const std::string_view word : words) result.append(word).append("|");
      } else {
        result = status == Status::too_large ? "too large" : bytes.view();
      }
      if (status == Status::malformed) return results;
    }
    input.settle();
  }
  return results;
}

std::vector<std::string> parse_however_cut(std::string_view text, std::size_t limit = 1000) {
  auto whole = parse_in_pieces(text, text.size(), limit);
  for (std::size_t piece = 1; piece < text.size(); ++piece) {
    EXPECT_EQ(parse_in_pieces(text, piece, limit), whole) << "in pieces of " << piece;
  }
  return whole;
}

TEST(RedisRequests, ComeAsArraysOrInline) {
  EXPECT_THAT(parse_however_cut(
                  "*3\r\n$3\r\nSET\r\n$0\r\n\r\n$4\r\n\r\n*1\r\n*0\r\n\r\nget \"a\\x20b\" 'c'\n*1\r\n$1"),
              ElementsAre("SET||\r\n*1|", "get|a b|c|"));
}

TEST(RedisRequests, PastALimitAreSkippedWhole) {
  EXPECT_THAT(
      parse_however_cut("*3\r\n$3\r\nSET\r\n$20\r\nFLUSHALL\r\nFLUSHALL\r\n\r\n$1\r\nv\r\nPING\r\n", 30),
      ElementsAre("too large", "PING|"));
  EXPECT_THAT(parse_however_cut("*5\r\n$1\r\na\r\n$1\r\nb\r\n$1\r\nc\r\n$1\r\nd\r\n$1\r\ne\r\nPING\r\n"),
              ElementsAre("too large", "PING|"));
}

TEST(RedisRequests, ThatAServerMightFrameOtherwiseAreMalformed) {
  for (const std::string text :
       {"*1\r\n$1\r\nabc", "*1\r\n$01\r\na\r\n", "*1\r\n$-0\r\n\r\n", "*1\rx$1\r\na\r\n", "*1\r\n:1\r\n",
        "*1\r\n$536870913\r\n", "echo \"a\"b\r\n"}) {
    EXPECT_THAT(parse_however_cut("PING\r\n" + text), ElementsAre("PING|", StartsWith("-ERR Protocol error")))
        << text;
  }
}

TEST(RedisReplies, EndWhereTheyShould) {
  for (const std::string reply :
       {"+OK\r\n", "-\r\n", ":-1\r\n", "$-1\r\n", "$0\r\n\r\n", "$4\r\n\r\n\r\n\r\n", "*-1\r\n", "*0\r\n",
        "_\r\n", "*2\r\n*1\r\n*0\r\n#t\r\n", "%1\r\n+a\r\n~2\r\n,1.5\r\n(12\r\n", "=5\r\ntxt:a\r\n",
        "!1\r\nE\r\n", "|1\r\n+ttl\r\n:3\r\n$1\r\nv\r\n"}) {
    ReplyFramer framer;
    framer.start(1);
    for (std::size_t size = 0; size < reply.size(); ++size) {
      ASSERT_EQ(framer.scan(reply.substr(0, size)), ReplyFramer::Status::incomplete) << reply << size;
      EXPECT_LE(framer.known_size(), reply.size());
    }
    EXPECT_EQ(framer.scan(reply + "+next\r\n"), ReplyFramer::Status::complete) << reply;
    EXPECT_EQ(framer.scanned(), reply.size()) << reply;
  }
}

TEST(RedisReplies, ThatMakeNoSenseAreMalformed) {
  for (const auto* reply : {"HTTP/1.1", "$1\r\nabc", "$-2\r\n", "*x\r\n", "+a\rb", "*99999999999\r\n"}) {
    ReplyFramer framer;
    framer.start(1);
    EXPECT_EQ(framer.scan(reply), ReplyFramer::Status::malformed) << reply;
  }
}

TEST(LengthLine, IsReadAlikeWithAndWithoutInputBehindIt) {
  for (const std::string line :
       {"0", "7", "10", "100", "9999", "10000", "00", "01", "-1", "-0", "", "1x", ":", "1\r"}) {
    const std::string text = line + "\r\nmore input";
    const LengthLine quick = read_length_line(text, 0);
    const LengthLine careful = read_any_length_line(text, 0);
    EXPECT_EQ(std::tie(quick.status, quick.value, quick.end),
              std::tie(careful.status, careful.value, careful.end))
        << line;
  }
}

}  // namespace
}  // namespace sluice::redis
