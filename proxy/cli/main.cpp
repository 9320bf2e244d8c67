// The command line. Each command's work is in a file of its own.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <iostream>

#include "config/import/import.h"
#include "config/schema.h"
#include "config/text.h"
#include "proxy/cli/check.h"
#include "proxy/cli/diff.h"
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
  // Always short of its count, since with "extra" arguments CLI11 would split a key such as [a,b] as a list.
  constexpr int more_than_fit = 1 << 24;
  command->add_option("KEY", options->keys, "Keys; - reads them from standard input, one a line")
      ->required()
      ->take_all()
      ->expected(more_than_fit, -1)
      ->allow_extra_args(false)
      ->option_text("TEXT ... REQUIRED");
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

void add_diff(CLI::App& app) {
  auto* command =
      app.add_subcommand("diff", "Say what a new route table changes, and what share of the keys moves");
  const auto files = std::make_shared<std::pair<std::string, std::string>>();
  command->add_option("OLD", files->first, "The route table in use")->required();
  command->add_option("NEW", files->second, "The one to replace it")->required();
  command->callback([files] { diff(files->first, files->second); });
}

void add_import(CLI::App& app) {
  auto* command = app.add_subcommand("import", "Print another proxy's configuration as a route table");
  const auto arguments = std::make_shared<std::pair<std::string, std::string>>();
  command->add_option("PROXY", arguments->first, "Whose it is")
      ->required()
      ->check(CLI::IsMember({"twemproxy", "mcrouter"}));
  command->add_option("FILE", arguments->second, "Its configuration")->required();
  command->callback([arguments] {
    const auto& [proxy, file] = *arguments;
    const auto convert = proxy == "twemproxy" ? config::import_twemproxy : config::import_mcrouter;
    const auto imported = convert(config::read_file(file), file);
    for (const auto& note : imported.notes) std::cerr << "warning: " << note << '\n';
    std::cout << imported.table;
  });
}

void add_schema(CLI::App& app) {
  app.add_subcommand("schema", "Print the route table's JSON Schema, for editors")->callback([] {
    std::cout << config::json_schema() << '\n';
  });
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
  add_diff(app);
  add_import(app);
  add_schema(app);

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
    const int status = sluice::cli::dispatch(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    std::cerr << "cannot write to standard output\n";
    return 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
