// sluice-bench: the load generator, the bare forwarder, the delay relay and the eviction comparison.
#include <sys/prctl.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <map>

#include "bench/eviction/eviction.h"
#include "bench/load/dataset.h"
#include "bench/load/options.h"
#include "bench/relay/relay.h"

namespace sluice::bench {
namespace {

template <typename Enum>
void add_choice(CLI::App& command, const std::string& name, Enum& value,
                const std::map<std::string, Enum>& choices, const std::string& description) {
  const auto choose = [&value, choices](const std::string& choice) { value = choices.at(choice); };
  command.add_option_function<std::string>(name, choose, description)->check(CLI::IsMember(choices));
}

void describe_load(CLI::App& load, LoadOptions& options) {
  const CLI::Range share(0.0, 1.0);
  const CLI::Range count(1, 1 << 30);
  const CLI::Range size(static_cast<int>(Dataset::tag_size), 1 << 29);
  load.add_option("address", options.address, "IPV4:PORT or unix:PATH")->required();
  load.add_option("--tls-ca", options.tls_ca, "Use TLS and trust this certificate");
  add_choice(load, "--wire", options.wire,
             {{"resp2", Wire::resp2},
              {"resp3", Wire::resp3},
              {"text", Wire::text},
              {"meta", Wire::meta},
              {"binary", Wire::binary}},
             "The protocol");
  load.add_option("--connections", options.connections)->check(count);
  load.add_option("--pipeline", options.pipeline, "Requests in a batch")->check(count);
  load.add_option("--width", options.width, "Keys in a read")->check(count);
  load.add_flag("--transactions", options.transactions, "Each request is MULTI, SET, GET, EXEC on one key");
  load.add_flag("--reconnect", options.reconnect, "A new connection for each batch");
  load.add_option("--rate", options.rate, "Requests per second; as fast as possible when 0");
  load.add_option("--keys", options.keys)->check(count);
  load.add_option("--key-size", options.key_size)->check(size);
  load.add_option("--value-size", options.value_size)->check(size);
  add_choice(
      load, "--popularity", options.popularity,
      {{"uniform", Popularity::uniform}, {"zipf", Popularity::zipf}, {"sequential", Popularity::sequential}},
      "How keys are drawn");
  load.add_option("--writes", options.writes, "Share of the requests that write")->check(share);
  load.add_option("--absent", options.absent, "Share of the keys read that are never written")->check(share);
  load.add_flag("--cache-aside", options.cache_aside, "Write each key that was missed");
  load.add_option("--query-seconds", options.query_seconds, "The wait between a miss and its write");
  load.add_option("--seed", options.seed);
  load.add_option("--warm-up", options.warm_up, "Seconds of load before the measured run");
  load.add_option("--seconds", options.seconds, "Stop after this long");
  load.add_option("--requests", options.requests, "Stop after this many, if that is sooner");
  load.add_option("--slice", options.slice, "Report running totals at this interval, in seconds");
  load.add_flag("--handshake", options.handshake,
                "Report the warm-up too, and read a line after each report");
}

int run_command(int argc, char** argv) {
  CLI::App app("The programs behind Sluice's benchmark");
  app.require_subcommand(1);

  LoadOptions options;
  auto& load = *app.add_subcommand("load", "Send requests, check every reply and print the results as JSON");
  describe_load(load, options);
  load.callback([&] { generate_load(options); });

  std::vector<std::uint16_t> ports;
  bool speaks_redis = false;
  auto& forward = *app.add_subcommand("forward", "Shard requests over loopback servers, with no features");
  forward.add_flag("--redis", speaks_redis, "Speak RESP2, not Memcached text");
  forward.add_option("ports", ports)->required();
  forward.callback([&] { run_forwarder(ports, speaks_redis); });

  std::uint32_t microseconds = 0;
  auto& delay = *app.add_subcommand("delay", "Relay to loopback servers, lengthening the round trip");
  delay.add_option("--microseconds", microseconds);
  delay.add_option("ports", ports)->required();
  delay.callback([&] { run_delay_relay(ports, std::chrono::microseconds(microseconds)); });

  app.add_subcommand("eviction", "Compare ways to choose what the near cache keeps")
      ->callback(compare_evictions);

  CLI11_PARSE(app, argc, argv);
  return 0;
}

}  // namespace
}  // namespace sluice::bench

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  // By default the kernel may end a wait 50 µs late, which a fixed rate would report as latency.
  ::prctl(PR_SET_TIMERSLACK, 1);
  try {
    return sluice::bench::run_command(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "sluice-bench: " << error.what() << '\n';
    return 1;
  }
}
