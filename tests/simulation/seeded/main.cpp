// simulate FIRST COUNT runs that many seeds, and names those that fail. simulate SEED replays one, and prints
// its tables and what happened to the key at fault.
#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "tests/simulation/rig/model_server.h"
#include "tests/simulation/seeded/run.h"

namespace sluice::simulation {
namespace {

constexpr std::uint64_t replay_every = 100;
constexpr unsigned seconds_until_hung = 60;

std::string last_words;

// A sanitizer has handlers of its own, which say more.
void name_seed_on_death() {
#ifndef SLUICE_SANITIZED
  const auto name_seed_and_die = [](int signal) {
    [[maybe_unused]] const auto written = ::write(STDOUT_FILENO, last_words.data(), last_words.size());
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  };
  for (const int signal : {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGALRM}) std::signal(signal, name_seed_and_die);
#endif
}

bool replay(std::uint64_t seed) {
  const Result result = run_seed(seed, true);
  const std::string key = result.violation ? result.violation->key : "";
  fmt::print("{}--- trace\n", result.scenario);
  for (const std::string& line : result.trace) {
    const auto mentions = [&line](std::string_view text) { return line.find(text) != std::string::npos; };
    if (mentions(key) || mentions(" fault ") || mentions("CLIENT KILL")) fmt::print("{}\n", line);
  }
  fmt::print("seed {}: {}\n", seed, result.violation ? result.violation->what() : "passed");
  return !result.violation;
}

bool run_seeds(std::uint64_t first, std::uint64_t count) {
  std::size_t failures = 0;
  std::size_t operations = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    last_words = fmt::format("seed {}: the program crashed or hung\n", seed);
    ::alarm(seconds_until_hung);
    Result result = run_seed(seed, seed % replay_every == 0);
    if (!result.trace.empty() && result.trace != run_seed(seed, true).trace) {
      result.violation.emplace("a second run went differently");
    }
    operations += result.operations;
    if (!result.violation) continue;
    const std::string_view charge = result.violation->what();
    if (++failures == 1) replay(seed);
    fmt::print("FAILED {}: {}\n", seed, charge.substr(0, charge.find('\n')));
    std::fflush(stdout);
  }
  fmt::print("{} seeds, {} operations checked, {} failed\n", count, operations, failures);
  return failures == 0;
}

}  // namespace
}  // namespace sluice::simulation

int main(int count, char** arguments) {
  using namespace sluice::simulation;
  const std::int64_t first = count > 1 ? number_in(arguments[1]) : 0;
  const std::int64_t seeds = count > 2 ? number_in(arguments[2]) : 1;
  if (first <= 0 || seeds <= 0 || count > 3) {
    std::fputs("usage: simulate SEED | simulate FIRST COUNT, all from 1\n", stderr);
    return 2;
  }
  // Each run takes and frees megabytes, which would otherwise be mapped and faulted in every time.
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 256 << 20);
  name_seed_on_death();
  return (count == 2 ? replay(first) : run_seeds(first, seeds)) ? 0 : 1;
}
