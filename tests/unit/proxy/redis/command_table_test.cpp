// The look-up by name, and what a command's arguments add to its row.
#include <gtest/gtest.h>

#include <cctype>

#include "tests/unit/proxy/redis/command_line.h"

namespace sluice::redis {
namespace {

template <typename Question, typename... Rest>
auto ask_about_line(const Question& question, std::string_view line, Rest... rest) {
  const auto words = pieces_of(line, ' ');
  return question(command_named(words[0]), words, rest...);
}

TEST(CommandTable, FindsEveryRowInAnyLetterCase) {
  for (const Command& command : all_commands()) {
    std::string name(command.name);
    EXPECT_EQ(find_command(name), &command) << name;
    for (char& letter : name) {
      letter = static_cast<char>(std::tolower(letter));
      EXPECT_EQ(find_command(name), &command) << name;
    }
  }
}

TEST(CommandTable, FindsNothingElse) {
  using namespace std::string_view_literals;
  for (const auto name :
       {""sv, "GE"sv, "GETT"sv, "GET "sv, "GET\0"sv, "EVAL\x7fRO"sv, "RESTORE\rASKING"sv, "\xc7\xc5\xd4"sv}) {
    EXPECT_EQ(find_command(name), nullptr) << name;
  }
  EXPECT_EQ(find_command(std::string(1000, 'G')), nullptr);
}

TEST(CommandTable, RowsAgreeWithThemselves) {
  for (const Command& command : all_commands()) {
    const bool has_keys = command.first_key != 0 || command.find_keys != nullptr;
    EXPECT_EQ(has_keys, command.effect != Effect::none) << command.name;
    EXPECT_EQ(command.routing == Routing::refused, !command.refusal.empty()) << command.name;
  }
}

TEST(CommandKeys, CountsThatDoNotFitAreMalformed) {
  for (const auto* line :
       {"GET", "GET a b", "MSET a 1 b", "EVAL s 2 a", "EVAL s -1 a", "EVAL s x a", "EVAL s 1x a",
        "EVAL s 99999999999999999999 a", "MSETEX 9223372036854775808 a 1", "MSETEX 2 a 1 b",
        "ZUNIONSTORE c 3 a b", "XREAD STREAMS a b 0", "XREAD COUNT 1 a 0", "XREAD COUNT 1 STREAMS"}) {
    EXPECT_EQ(keys_in(line), "malformed") << line;
  }
}

TEST(CommandKeys, SomeCommandsHaveNone) {
  for (const auto* line : {"EVAL s 0 a", "OBJECT HELP", "PING a", "SPUBLISH channel text"}) {
    EXPECT_EQ(keys_in(line), "") << line;
  }
}

TEST(CommandKeys, ValuesAreNotMistakenForOptions) {
  EXPECT_EQ(keys_in("XREADGROUP GROUP streams block STREAMS a streams > >"), "a streams ");
  EXPECT_EQ(keys_in("SORT a BY store GET store STORE get"), "a get ");
  EXPECT_EQ(keys_in("GEORADIUSBYMEMBER a store 1 km storedist store"), "a store ");
}

TEST(CommandKeys, SortPatternsCountAsKeys) {
  EXPECT_EQ(keys_in("SORT {t}a BY {t}w* GET # GET {t}h*->f"), "{t}a {t}w* {t}h*->f ");
}

TEST(CommandKeys, PairsAfterACount) { EXPECT_EQ(keys_in("MSETEX 2 a 1 b 2 EX 10"), "a b "); }

TEST(CommandKeys, OfTheBundledModules) {
  for (const auto* line : {"JSON.MGET a b $.path", "json.mset a $ 1 b $ 2", "TS.MADD a * 1 b * 2",
                           "CMS.MERGE a 1 b WEIGHTS 2", "TS.CREATERULE a b AGGREGATION avg 10"}) {
    EXPECT_EQ(keys_in(line), "a b ") << line;
  }
}

TEST(CommandKeys, DeclaredCommands) {
  const config::DeclaredCommand get{.name = "TREE.GET", .read_only = true};
  EXPECT_EQ(declare_command(get).routing, Routing::key);
  EXPECT_EQ(declare_command(get).effect, Effect::read);
  EXPECT_EQ(keys_in(declare_command(get), "TREE.GET"), "malformed");

  const config::DeclaredCommand set{.name = "TREE.MSET", .last_key = -1, .step = 3};
  EXPECT_EQ(declare_command(set).routing, Routing::keys);
  EXPECT_TRUE(declare_command(set).writes());
  EXPECT_EQ(keys_in(declare_command(set), "TREE.MSET a $ 1 b $ 2"), "a b ");

  const config::DeclaredCommand wide{.name = "WIDE", .last_key = 5};
  EXPECT_EQ(keys_in(declare_command(wide), "WIDE a b"), "a b ");
}

TEST(CommandOptions, DecideTheEffect) {
  for (const auto* line : {"SET a nx", "set a 1 px 5", "SET a 1 EXAT 5", "SETEX a 5 1", "MSET a 1 nx 2"}) {
    EXPECT_EQ(ask_about_line(effect_of, line), Effect::store) << line;
  }
  for (const auto* line : {"SET a 1 NX", "SET a 1 EX 5 xx", "SET a 1 GET", "SET a 1 KEEPTTL",
                           "SET a 1 IFEQ ex", "SORT a STORE b", "GEORADIUS a 0 0 1 km STORE b", "GETEX a"}) {
    EXPECT_EQ(ask_about_line(effect_of, line), Effect::update) << line;
  }
  for (const auto* line : {"SORT a ALPHA", "GEORADIUS a 0 0 1 km", "TTL a", "SRANDMEMBER a", "HSCAN a 0"}) {
    EXPECT_EQ(ask_about_line(effect_of, line), Effect::read) << line;
  }
}

TEST(CommandOptions, DecideWhetherItBlocks) {
  for (const auto* line :
       {"BLPOP a 0", "xread count 1 block 0 streams a $", "XREADGROUP GROUP g c BLOCK 1 STREAMS a >"}) {
    EXPECT_TRUE(ask_about_line(blocks, line)) << line;
  }
  for (const auto* line : {"LPOP a", "XREAD STREAMS block 0", "XREADGROUP GROUP block block STREAMS a >",
                           "XREAD COUNT 1 GROUP"}) {
    EXPECT_FALSE(ask_about_line(blocks, line)) << line;
  }
}

TEST(CommandOptions, MayBeRefused) {
  for (const auto* line : {"SORT a BY w*", "SORT_RO a GET *{t}", "SORT a GET {t*}", "SORT a BY {}{t}*",
                           "COPY a b db 1", "MEMORY PURGE", "WAIT 1 0"}) {
    EXPECT_NE(ask_about_line(refusal_of, line, "{}", 0), "") << line;
  }
  for (const auto* line : {"SORT a BY nosort GET #", "SORT {t}a BY w{t}*", "COPY db db REPLACE",
                           "COPY a b DB 0", "MEMORY usage a"}) {
    EXPECT_EQ(ask_about_line(refusal_of, line, "{}", 0), "") << line;
  }
  EXPECT_NE(ask_about_line(refusal_of, "SORT {t}a BY w{t}*", "", 0), "");
}

}  // namespace
}  // namespace sluice::redis
