#include "proxy/cli/where.h"

#include <fmt/format.h>

#include <iostream>
#include <map>

#include "config/load.h"
#include "config/text.h"
#include "config/values.h"
#include "proxy/cli/route_finder.h"
#include "routing/algorithms/placement.h"

namespace sluice::cli {
namespace {

const config::Listener& chosen_listener(const config::Table& table, const std::string& wanted) {
  if (wanted.empty() && table.listeners.size() == 1) return table.listeners.front();
  std::vector<std::string_view> names;
  for (const auto& listener : table.listeners) {
    if (listener.name == wanted) return listener;
    names.emplace_back(listener.name);
  }
  if (wanted.empty()) {
    throw config::Error(fmt::format("the table has several listeners; pick one of {} with --listener",
                                    fmt::join(names, ", ")));
  }
  throw config::Error(fmt::format("there is no listener \"{}\"; {}", config::printable(wanted),
                                  config::suggestion(wanted, names)));
}

class KeyLocator {
 public:
  KeyLocator(const config::Table& table, const config::Listener& listener)
      : table_(table), listener_(listener), routes_(listener) {}

  // False if no route takes the key.
  bool print(std::string_view key) {
    const auto* route = routes_.find(key);
    if (route == nullptr) {
      fmt::print(stderr, "no route of listener \"{}\" takes the key \"{}\"\n", listener_.name,
                 config::printable(key));
      return false;
    }
    const auto& pool = table_.pools.at(route->pool);
    fmt::print("{}\t{}\t{}\n", config::printable(key), pool.name, config::printable(server_of(pool, key)));
    return true;
  }

 private:
  // Where only the network knows the address, this says what the proxy would ask for.
  std::string server_of(const config::Pool& pool, std::string_view key) {
    if (pool.discover) return "discover:" + pool.discover->dns + pool.discover->srv;
    if (!pool.cluster.empty()) return fmt::format("cluster:slot-{}", routing::key_slot(key));
    auto placement = placements_.find(&pool);
    if (placement == placements_.end()) {
      placement = placements_.try_emplace(&pool, pool, config::listed_members(pool)).first;
    }
    const auto owner = placement->second.owner(key);
    return pool.sentinel ? "sentinel:" + pool.sentinel->masters[owner] : pool.servers[owner].address.text();
  }

  const config::Table& table_;
  const config::Listener& listener_;
  RouteFinder routes_;
  std::map<const config::Pool*, routing::Placement> placements_;
};

bool print_standard_input(KeyLocator& locator) {
  bool all_routed = true;
  std::string line;
  for (bool is_first = true; std::getline(std::cin, line); is_first = false) {
    if (is_first) line = std::string(config::without_byte_order_mark(line));
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty()) all_routed &= locator.print(line);
  }
  return all_routed;
}

}  // namespace

int where(const WhereOptions& options) {
  const auto table = config::load_file(options.file);
  KeyLocator locator(table, chosen_listener(table, options.listener));
  bool all_routed = true;
  for (const auto& key : options.keys)
    all_routed &= key == "-" ? print_standard_input(locator) : locator.print(key);
  return all_routed ? 0 : 1;
}

}  // namespace sluice::cli
