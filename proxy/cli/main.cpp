// The command line. Each command's work is in a file of its own.
#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>

#include "proxy/cli/check.h"
#include "proxy/cli/run.h"
#include "proxy/cli/top.h"
#include "proxy/cli/where.h"

namespace sluice::cli {
namespace {

void add_run(CLI::App& app, int& status) {
  auto* command = app.add_subcommand("run", "Serve a route table; reload it when it changes and on SIGHUP");
  const auto options = std::make_shared<RunOptions>();
  command->add_option("FILE", options->file, "The route table")->required();
  command
      ->add_option_function<std::string>(
          "--log-format", [options](const std::string& format) { options->json_logs = format == "json"; },
          "How log lines are written")
      ->check(CLI::IsMember({"text", "json"}))
      ->default_str("text");
  command->add_option("--log-level", options->log_level, "The least important lines to log")
      ->check(CLI::IsMember({"trace", "debug", "info", "warn", "error", "off"}))
      ->capture_default_str();
  command->callback([options, &status] { status = run(*options); });
}

void add_check(CLI::App& app) {
  auto* command = app.add_subcommand("check", "Validate a route table, with no network");
  const auto file = std::make_shared<std::string>();
  command->add_option("FILE", *file, "The route table")->required();
  command->callback([file] { check(*file); });
}

void add_where(CLI::App& app, int& status) {
  auto* command = app.add_subcommand("where", "Print the pool and the server of each key");
  const auto options = std::make_shared<WhereOptions>();
  command->add_option("FILE", options->file, "The route table")->required();
  command->add_option("KEY", options->keys, "Keys; - reads them from standard input, one a line")->required();
  command->add_option("--listener", options->listener, "Whose routes to follow, when there are several");
  command->callback([options, &status] { status = where(*options); });
}

void add_top(CLI::App& app) {
  auto* command = app.add_subcommand("top", "Show a running proxy's traffic, servers and hot keys; q quits");
  const auto options = std::make_shared<TopOptions>();
  command->add_option("ADDRESS", options->address, "The proxy's admin port")->capture_default_str();
  command->add_option("--interval", options->interval, "The time between updates")->capture_default_str();
  command->add_flag("--once", options->once,
                    "Print one update and exit, as when the output is not a terminal");
  command->callback([options] { top(*options); });
}

int dispatch(int argc, char** argv) {
  CLI::App app("A caching proxy for Redis and Memcached fleets.", "sluice");
  app.set_version_flag("--version", "sluice " SLUICE_VERSION);
  app.require_subcommand(0, 1);
  int status = 0;
  add_run(app, status);
  add_check(app);
  add_where(app, status);
  add_top(app);

  constexpr int usage_error = 2;
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_error;
  }
  if (!app.get_subcommands().empty()) return status;
  std::cerr << app.help();
  return usage_error;
}

}  // namespace
}  // namespace sluice::cli

int main(int argc, char** argv) {
  try {
    return sluice::cli::dispatch(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
