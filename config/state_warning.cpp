#include "config/state_warning.h"

#include <fmt/format.h>

namespace sluice::config {
namespace {

// Empty if the route has none that acknowledges a write while some server keeps the older value.
std::string_view journaling_policy(const Route& route) {
  if (route.failover) return "failover";
  if (route.replicas) return "replicas";
  return route.warm_up ? "warm_up" : "";
}

std::string state_warning_at(std::string_view key) {
  return fmt::format(
      "{}: with no `state_dir`, a restart forgets which servers hold older values, and those can be read "
      "again; set `state_dir` to a directory that lasts",
      key);
}

}  // namespace

std::optional<std::string> state_warning(const Table& table) {
  if (!table.state_dir.empty()) return std::nullopt;
  for (const Listener& listener : table.listeners) {
    for (std::size_t i = 0; i < listener.routes.size(); ++i) {
      if (const auto policy = journaling_policy(listener.routes[i]); !policy.empty())
        return state_warning_at(fmt::format("listeners.{}.routes[{}].{}", listener.name, i, policy));
    }
  }
  for (const auto& [name, pool] : table.pools) {
    if (pool.resize_window > 0s) return state_warning_at(fmt::format("pools.{}.resize_window", name));
  }
  return std::nullopt;
}

}  // namespace sluice::config
