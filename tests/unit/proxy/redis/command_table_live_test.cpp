// Holds the command table against a real server: redis-server, or the program in $SLUICE_REDIS_SERVER.
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <sstream>
#include <thread>

#include "tests/unit/proxy/redis/command_line.h"

namespace sluice::redis {
namespace {

class LiveCommandTable : public testing::Test {
 protected:
  void SetUp() override {
    const char* chosen = std::getenv("SLUICE_REDIS_SERVER");
    const char* program = chosen != nullptr ? chosen : "redis-server";
    server_ = fork();
    ASSERT_GE(server_, 0);
    if (server_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGTERM);
      execlp(program, program, "--port", "0", "--unixsocket", socket_.c_str(), "--save", "", "--logfile",
             "/dev/null", nullptr);
      _exit(127);
    }
    while (access(socket_.c_str(), F_OK) != 0 || ask("PING") != "PONG\n") {
      ASSERT_EQ(waitpid(server_, nullptr, WNOHANG), 0) << program << " did not start";
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

  void TearDown() override {
    if (server_ <= 0 || waitpid(server_, nullptr, WNOHANG) != 0) return;
    kill(server_, SIGTERM);
    waitpid(server_, nullptr, 0);
  }

  // The reply as redis-cli prints it, one element to a line.
  [[nodiscard]] std::string ask(const std::string& shell_words) const {
    FILE* output = popen(("redis-cli -s '" + socket_ + "' " + shell_words).c_str(), "r");
    if (output == nullptr) return {};
    std::string text;
    for (int byte = std::fgetc(output); byte != EOF; byte = std::fgetc(output))
      text += static_cast<char>(byte);
    pclose(output);
    return text;
  }

 private:
  std::string socket_ = testing::TempDir() + "sluice-commands-" + std::to_string(getpid()) + ".sock";
  pid_t server_ = 0;
};

struct ReportedCommand {
  explicit ReportedCommand(std::string_view line) {
    std::istringstream fields{std::string(line)};
    fields >> name >> arity >> first_key >> last_key >> step;
    for (std::string flag; fields >> flag;) flags.insert(flag);
  }
  std::string name;
  int arity = 0;
  int first_key = 0;
  int last_key = 0;
  int step = 0;
  std::set<std::string> flags;
};

void expect_row_matches(const Command& command, const ReportedCommand& reported) {
  // A later version may add optional arguments.
  EXPECT_TRUE(command.arity == reported.arity || command.arity == -reported.arity);
  if (command.routing == Routing::refused || reported.flags.contains("pubsub")) return;
  EXPECT_EQ(command.routing == Routing::blocking, reported.flags.contains("blocking"));
  EXPECT_TRUE(command.routing == Routing::admin || !reported.flags.contains("admin"));
  EXPECT_TRUE(command.find_keys != nullptr || !reported.flags.contains("movablekeys"));
  if (command.find_keys == nullptr) {
    EXPECT_EQ(std::vector<int>({command.first_key, command.last_key, command.step}),
              std::vector<int>({reported.first_key, reported.last_key, reported.step}));
  }
  const bool says_which = reported.flags.contains("write") || reported.flags.contains("readonly");
  if (says_which && command.effect != Effect::none) {
    EXPECT_EQ(command.writes(), reported.flags.contains("write"));
  }
  EXPECT_FALSE(command.effect == Effect::cacheable_read &&
               reported.flags.contains("nondeterministic_output"));
}

TEST_F(LiveCommandTable, HasARowForEveryCommand) {
  const std::string listing = ask(R"(EVAL "
      local lines = {}
      for _, command in ipairs(redis.call('COMMAND')) do
        local fields = {command[1], command[2], command[4], command[5], command[6], unpack(command[8])}
        for _, flag in ipairs(command[3]) do table.insert(fields, flag.ok) end
        table.insert(lines, table.concat(fields, ' '))
      end
      return lines" 0)");
  auto lines = pieces_of(listing, '\n');
  std::erase(lines, std::string_view());
  ASSERT_GT(lines.size(), 200U) << listing;
  for (const std::string_view line : lines) {
    SCOPED_TRACE(line);
    const ReportedCommand reported(line);
    expect_row_matches(command_named(reported.name), reported);
  }
}

TEST_F(LiveCommandTable, FindsTheKeysThatTheServerFinds) {
  for (const std::string line : {"MSET a 1 b 2",
                                 "BLPOP a b 0",
                                 "BITOP AND c a b",
                                 "LMOVE a b LEFT LEFT",
                                 "EVAL s 2 a b x",
                                 "EVALSHA s 1 a x",
                                 "EVAL_RO s 1 a",
                                 "EVALSHA_RO s 1 a",
                                 "FCALL f 2 a b x",
                                 "FCALL_RO f 1 a x",
                                 "LMPOP 2 a b LEFT",
                                 "BLMPOP 0 2 a b LEFT",
                                 "ZMPOP 1 a MIN",
                                 "BZMPOP 0 2 a b MIN",
                                 "SINTERCARD 2 a b LIMIT 1",
                                 "ZDIFF 2 a b",
                                 "ZINTER 2 a b WEIGHTS 1 2",
                                 "ZINTERCARD 2 a b",
                                 "ZUNION 1 a WITHSCORES",
                                 "ZDIFFSTORE c 2 a b",
                                 "ZINTERSTORE c 1 a",
                                 "ZUNIONSTORE c 2 a b WEIGHTS 1 2",
                                 "OBJECT ENCODING a",
                                 "MEMORY USAGE a SAMPLES 0",
                                 "XINFO CONSUMERS a g",
                                 "XGROUP CREATE a g 0 MKSTREAM",
                                 "XREAD COUNT 1 BLOCK 0 STREAMS a b 0 0",
                                 "XREADGROUP GROUP g c NOACK STREAMS a b 0 0",
                                 "SORT a LIMIT 0 1 BY nosort STORE b",
                                 "SORT_RO a ALPHA",
                                 "GEORADIUS a 0 0 1 km COUNT 1 STORE b",
                                 "GEORADIUSBYMEMBER a m 1 km STOREDIST b"}) {
    std::string expected = ask("COMMAND GETKEYS " + line);
    std::ranges::replace(expected, '\n', ' ');
    EXPECT_EQ(keys_in(line), expected) << line;
  }
}

}  // namespace
}  // namespace sluice::redis
