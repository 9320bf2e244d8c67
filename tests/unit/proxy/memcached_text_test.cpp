// A text client's commands: what the server is sent, and what the client is told.
#include <gmock/gmock.h>

#include <ctime>

#include "tests/unit/proxy/memcached_rig.h"

namespace sluice::memcached::rig {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::StartsWith;

Transcript refused(std::string request, std::string complaint) {
  return {std::move(request), "", "", std::move(complaint)};
}

Transcript unchanged(const std::string& request, const std::string& reply) {
  return {request, request, reply, reply};
}

TEST(MemcachedText, ForwardsClassicCommands) {
  play({
      unchanged("get a\r\n", "VALUE a 5 7\r\nEND\r\n\r\n\r\nEND\r\n"),
      unchanged("gets a\r\n", "VALUE a 0 1 9\r\nx\r\nEND\r\n"),
      unchanged("get a\r\n", "END\r\n"),
      unchanged("get a\r\n", "SERVER_ERROR busy\r\n"),
      unchanged("gats -1 a\r\n", "END\r\n"),
      unchanged("set a 1 2 3\r\nabc\r\n", "STORED\r\n"),
      unchanged("add a 0 0 0\r\n\r\n", "NOT_STORED\r\n"),
      unchanged("cas a 0 0 1 7\r\nx\r\n", "EXISTS\r\n"),
      unchanged("incr a 18446744073709551615\r\n", "0\r\n"),
      unchanged("touch a 10\r\n", "TOUCHED\r\n"),
      unchanged("delete a\r\n", "NOT_FOUND\r\n"),
  });
}

TEST(MemcachedText, HonoursNoreplyItself) {
  play({
      {"set a 0 0 1 noreply\r\nx\r\n", "set a 0 0 1\r\nx\r\n", "SERVER_ERROR out of memory\r\n", ""},
      {"delete a 0 noreply\r\n", "delete a\r\n", "DELETED\r\n", ""},
      {"decr a 1 noreply\r\n", "decr a 1\r\n", "NOT_FOUND\r\n", ""},
      {"delete noreply\r\n", "delete noreply 0\r\n", "DELETED\r\n", "DELETED\r\n"},
      refused("touch a noreply\r\n", ""),
      refused("set a 0 0 1 noreply\r\nxyz", ""),
  });
}

TEST(MemcachedText, TidiesWhatServersMightReadDifferently) {
  play({
      {"  get   a \n", "get a\r\n", "END\r\n", "END\r\n"},
      {"get a\0b c\r\n"s, "get a\r\n", "END\r\n", "END\r\n"},
      {"set a +1 0 4294967297 extra\nx\r\n", "set a 1 0 1\r\nx\r\n", "STORED\r\n", "STORED\r\n"},
      {"ms a +1 T5\r\nx\r\n", "ms a 1 T5\r\nx\r\n", "HD\r\n", "HD\r\n"},
  });
}

TEST(MemcachedText, RefusesWhatWouldPutAServerOutOfStep) {
  const std::string long_key(251, 'k');
  const std::string bad_line = "CLIENT_ERROR bad command line format\r\n";
  play({
      refused("set " + long_key + " 0 0 2\r\nmn\r\n", bad_line + "MN\r\n"),
      refused("set a -1 0 2\r\nmn\r\n", bad_line + "MN\r\n"),
      refused("set a 0 0 -1\r\n", bad_line),
      refused("set a 0 0\r\n", "ERROR\r\n"),
      refused("set a 0 0 1\r\nxyz\r\n", "CLIENT_ERROR bad data chunk\r\nERROR\r\n"),
      refused("get a " + long_key + " b\r\n", bad_line),
      refused("gat soon a\r\n", "CLIENT_ERROR invalid exptime argument\r\n"),
      refused("incr a -1\r\n", "CLIENT_ERROR invalid numeric delta argument\r\n"),
      refused("delete a 5\r\n", "CLIENT_ERROR bad command line format.  Usage: delete <key> [noreply]\r\n"),
      refused("ms a\r\n", bad_line),
      refused("ms a 2 Y\r\nmn\r\n", "CLIENT_ERROR invalid flag\r\n"),
      refused("ms a 2 MX\r\nmn\r\n", "CLIENT_ERROR invalid mode for ms M token\r\n"),
      refused("ms a 2 b c f h k l q s t u v I L O P T1 F1\r\nmn\r\n",
              "CLIENT_ERROR options flags too long\r\nMN\r\n"),
      refused("mg a q q\r\n", "CLIENT_ERROR duplicate flag\r\n"),
      refused("mg a b\r\n", "CLIENT_ERROR error decoding key\r\n"),
      refused("md a Tx\r\n", "CLIENT_ERROR invalid or duplicate flag\r\n"),
      refused("ms a 2 P" + std::string(2000, 'p') + "\r\nmn\r\n",
              "SERVER_ERROR sluice: the command line is too long\r\n"),
      refused("\r\n", "ERROR\r\n"),
  });
}

TEST(MemcachedText, HonoursQuietModeItself) {
  play({
      {"mg a q v O1\r\n", "mg a v O1\r\n", "EN O1\r\n", ""},
      {"mg a v q\r\n", "mg a v\r\n", "VA 2\r\nEN\r\n", "VA 2\r\nEN\r\n"},
      {"ms a 1 q\r\nx\r\n", "ms a 1\r\nx\r\n", "HD\r\n", ""},
      {"ms a 1 q ME\r\nx\r\n", "ms a 1 ME\r\nx\r\n", "NS\r\n", "NS\r\n"},
      {"md a q\r\n", "md a\r\n", "NF\r\n", "NF\r\n"},
      {"ma a q v\r\n", "ma a v\r\n", "VA 1\r\n2\r\n", ""},
      {"ma a q\r\n", "ma a\r\n", "CLIENT_ERROR no\r\n", "CLIENT_ERROR no\r\n"},
      {"ma a q N0\r\n", "ma a q N0\r\nmn\r\n", "MN\r\n", ""},
      {"ma a q N0 v\r\n", "ma a q N0 v\r\nmn\r\n", "VA 1\r\n0\r\nMN\r\n", "VA 1\r\n0\r\n"},
  });
}

TEST(MemcachedText, RoutesBase64KeysByTheirDecodedBytes) {
  Proxy proxy;
  EXPECT_EQ(proxy.forwarded("mg ZmFyIGtleQ== b v\r\nme Zm!Fy b\r\n"), "");
  EXPECT_EQ(proxy.far_server.take(), "mg ZmFyIGtleQ== b v\r\nme Zm!Fy b\r\n");
  EXPECT_THAT(Proxy().answered("md X19zbHVpY2U6eA== b\r\n"), StartsWith("SERVER_ERROR sluice: "));
}

TEST(MemcachedText, KeepsInStepWhenAKeyWithLineBreaksIsEchoedRaw) {
  play({
      unchanged("mg YQ0KRU4= b k N9 v\r\n", "VA 0 ka\r\nEN W\r\n\r\n"),
      unchanged("mg YQ0KRU4= b k\r\n", "HD kYQ0KRU4= b\r\n"),
      unchanged("me YQ0KRU4= b\r\n", "ME a\r\nEN exp=-1 la=0\r\n"),
  });
}

TEST(MemcachedText, JoinsAMultiKeyGetInTheOrderAsked) {
  Proxy proxy;
  EXPECT_EQ(proxy.forwarded("get a far1 b a far2\r\n"), "get a b a\r\n");
  EXPECT_EQ(proxy.far_server.take(), "get far1 far2\r\n");
  proxy.send(proxy.far_server, "VALUE far1 0 1\r\n1\r\nEND\r\n");
  EXPECT_EQ(proxy.presented("VALUE a 0 1\r\nx\r\nVALUE a 0 1\r\nx\r\nEND\r\n"),
            "VALUE a 0 1\r\nx\r\nVALUE far1 0 1\r\n1\r\nVALUE a 0 1\r\nx\r\nEND\r\n");

  EXPECT_EQ(proxy.forwarded("gets a far\r\n"), "gets a\r\n");
  proxy.send(proxy.far_server, "SERVER_ERROR busy\r\n");
  EXPECT_EQ(proxy.presented("VALUE a 0 1 1\r\nx\r\nEND\r\n"), "SERVER_ERROR busy\r\n");
}

TEST(MemcachedText, CutsALongRetrievalIntoLinesThatAServerTakes) {
  const std::string key(250, 'k');
  std::string three;
  for (int count = 0; count < 3; ++count) three += " " + key;
  Proxy proxy;
  EXPECT_EQ(proxy.forwarded("gat 5 a" + three + three + " b\r\n"),
            "gat 5 a" + three + "\r\ngat 5" + three + " b\r\n");
  EXPECT_EQ(proxy.presented("VALUE a 0 0\r\n\r\nEND\r\nVALUE b 0 0\r\n\r\nEND\r\n"),
            "VALUE a 0 0\r\n\r\nVALUE b 0 0\r\n\r\nEND\r\n");
}

TEST(MemcachedText, SkipsAnOversizedValueAndDeletesWhatItWouldReplace) {
  const std::string sized = std::to_string(Proxy::request_size) + "\r\n";
  const std::string body = std::string(Proxy::request_size, 'x') + "\r\n";
  const std::string complaint = "SERVER_ERROR object too large for cache\r\n";
  Proxy proxy;
  EXPECT_EQ(proxy.forwarded("set a 0 0 " + sized + body + "mn\r\n"), "delete a\r\n");
  EXPECT_EQ(proxy.presented("DELETED\r\n"), complaint + "MN\r\n");
  EXPECT_EQ(proxy.answered("add a 0 0 " + sized + body + "mn\r\n"), complaint + "MN\r\n");
}

TEST(MemcachedText, BoundsALineWithNoEnd) {
  Proxy reader;
  EXPECT_THAT(reader.answered("get " + std::string(2 * Proxy::request_size, 'k')), HasSubstr("request_size"));
  EXPECT_EQ(reader.answered("k\r\nmn\r\n"), "MN\r\n");

  Proxy babbler;
  EXPECT_EQ(babbler.answered(std::string(2049, 'x')), "");
  EXPECT_TRUE(babbler.client.closed());
}

TEST(MemcachedText, ReadsALineOnceHoweverSlowlyItsBodyComes) {
  const std::string body(20'000, 'x');
  const auto time_to_send_body = [&](const std::string& padding) {
    Proxy proxy;
    proxy.send(proxy.client, "set a 0 0 20000" + padding + "\r\n");
    const std::clock_t started = std::clock();
    for (const char& byte : body) proxy.send(proxy.client, {&byte, 1});
    const std::clock_t took = std::clock() - started;
    EXPECT_EQ(proxy.forwarded("\r\n"), "set a 0 0 20000\r\n" + body + "\r\n");
    return took;
  };
  EXPECT_LT(time_to_send_body(std::string(200'000, ' ')), 10 * time_to_send_body(""));
}

TEST(MemcachedText, AnswersKeylessCommands) {
  Proxy proxy;
  EXPECT_THAT(proxy.answered("version\r\n"), StartsWith("VERSION 1.6."));
  EXPECT_THAT(proxy.answered("stats \r\n"), HasSubstr("STAT curr_connections 1\r\n"));
  EXPECT_EQ(proxy.answered("stats items\r\nstats what\r\nverbosity 1\r\n"), "END\r\nERROR\r\nOK\r\n");
  EXPECT_THAT(proxy.answered("flush_all\r\n"), HasSubstr("allow_flush"));
  EXPECT_THAT(proxy.answered("shutdown\r\n"), HasSubstr("one server"));
  EXPECT_EQ(proxy.answered("mn\r\nquit\r\nmn\r\n"), "MN\r\n");
  EXPECT_TRUE(proxy.client.closed());
}

TEST(MemcachedText, HangsUpOnAWebRequest) {
  Proxy proxy;
  EXPECT_EQ(proxy.answered("POST / HTTP/1.1\r\n\r\ndelete a\r\n"), "");
  EXPECT_TRUE(proxy.client.closed());
}

TEST(MemcachedText, FlushesEveryServerWhenAllowed) {
  Proxy proxy("allow_flush: true,");
  EXPECT_EQ(proxy.forwarded("flush_all 5\r\n"), "flush_all 5\r\n");
  EXPECT_EQ(proxy.far_server.take(), "flush_all 5\r\n");
  EXPECT_EQ(proxy.presented("OK\r\n"), "");
  proxy.send(proxy.far_server, "OK\r\n");
  EXPECT_EQ(proxy.client.take(), "OK\r\n");
}

TEST(MemcachedText, ServesNothingBeforeALogin) {
  Proxy proxy("auth: {user: ann, password: pw},");
  EXPECT_EQ(proxy.answered("get a\r\n"), "CLIENT_ERROR unauthenticated\r\n");
  EXPECT_EQ(proxy.answered("set a 0 0 3\r\nann\r\n"), "CLIENT_ERROR bad authentication token format\r\n");
  EXPECT_EQ(proxy.answered("set a 0 0 6\r\nann no\r\n"), "CLIENT_ERROR authentication failure\r\n");
  EXPECT_EQ(proxy.answered("set a 0 0 6\r\nann pw\r\n"), "STORED\r\n");
  EXPECT_EQ(proxy.forwarded("get a\r\n"), "get a\r\n");
}

TEST(MemcachedText, HidesOpaqueTokensFromPolicies) {
  play(
      {
          {"mg a s Oabc v\r\n", "mg a s O0 v\r\n", "VA 2 s2 O0\r\nO0\r\n", "VA 2 s2 Oabc\r\nO0\r\n"},
          {"mg a q Oq\r\n", "mg a O0\r\n", "EN O0\r\n", ""},
          {"mg a Oxy\r\n", "mg a O0\r\n", "EN O0\r\n", "EN Oxy\r\n"},
      },
      "failover: {},");
}

TEST(MemcachedText, LeavesRoomForAPolicyToAddAnExpiry) {
  play({{"ms a 1 c f h k l s t u v L O P D1 J1 F1 MS\r\nx\r\n", "ms a 1 c k s L O P F1 MS\r\nx\r\n", "HD\r\n",
         "HD\r\n"}});
}

}  // namespace
}  // namespace sluice::memcached::rig
