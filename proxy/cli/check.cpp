#include "proxy/cli/check.h"

#include <fmt/format.h>

#include "config/load.h"
#include "config/state_warning.h"
#include "config/text.h"
#include "proxy/net/tls/tls_contexts.h"
#include "routing/algorithms/placement.h"

namespace sluice::cli {
namespace {

void warn_of_idle_servers(const std::string& file, const config::Pool& pool) {
  const auto shares = routing::Placement(pool, pool.servers).shares();
  for (std::size_t i = 0; i < shares.size(); ++i) {
    if (shares[i] > 0) continue;
    fmt::print(stderr,
               "{}: warning: pools.{}.servers[{}]: {} gets no points on the ring, and so no keys; "
               "raise its weight or set `vnodes`\n",
               file, pool.name, i, config::printable(pool.servers[i].address.text()));
  }
}

void warn_of_literal_stars(const std::string& file, const config::Listener& listener) {
  for (const auto& route : listener.routes) {
    if (!route.prefix.ends_with('*')) continue;
    fmt::print(stderr, "{}: warning: listeners.{}: the * in prefix \"{}\" matches only a *; leave it out\n",
               file, listener.name, config::printable(route.prefix));
  }
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

void check(const std::string& file) {
  const auto table = config::load_file(file);
  const net::TlsContexts readable(table);
  const auto name = config::printable(file);
  for (const auto& entry : table.pools) warn_of_idle_servers(name, entry.second);
  for (const auto& listener : table.listeners) warn_of_literal_stars(name, listener);
  if (const auto warning = config::state_warning(table))
    fmt::print(stderr, "{}: warning: {}\n", name, *warning);
  std::size_t routes = 0;
  for (const auto& listener : table.listeners) routes += listener.routes.size();
  fmt::print("{}: ok ({}, {}, {})\n", name, counted(table.pools.size(), "pool"),
             counted(table.listeners.size(), "listener"), counted(routes, "route"));
}

}  // namespace sluice::cli
