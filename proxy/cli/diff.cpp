#include "proxy/cli/diff.h"

#include <fmt/format.h>

#include <random>
#include <set>

#include "config/changes.h"
#include "config/load.h"
#include "config/text.h"
#include "config/values.h"
#include "proxy/cli/route_finder.h"
#include "routing/algorithms/placement.h"

namespace sluice::cli {
namespace {

using Lines = std::vector<std::string>;

// Says which server holds a key, by its address or its Sentinel name.
class Holders {
 public:
  explicit Holders(const config::Pool& pool) : placement_(pool, config::listed_members(pool)) {
    for (const auto& member : config::listed_members(pool)) {
      names_.push_back(pool.sentinel ? member.name : config::canonical(member.address));
    }
  }

  [[nodiscard]] const std::string& of(std::string_view key) const { return names_[placement_.owner(key)]; }

 private:
  routing::Placement placement_;
  std::vector<std::string> names_;
};

// Sampled, which works across any change of hash or distribution, to about a tenth of a percent.
double moved_share(const config::Pool& before, const config::Pool& after) {
  constexpr int samples = 200'000;
  const Holders old_holders(before);
  const Holders new_holders(after);
  std::mt19937_64 random;
  int moved = 0;
  for (int i = 0; i < samples; ++i) {
    const auto key = std::to_string(random());
    if (old_holders.of(key) != new_holders.of(key)) ++moved;
  }
  return static_cast<double>(moved) / samples;
}

void describe_pool_moves(const config::Pool& before, const config::Pool& after, Lines& lines) {
  const auto old_members = config::listed_members(before);
  const auto new_members = config::listed_members(after);
  if (old_members.empty() || new_members.empty()) {
    if (config::keeps_placement(before, after)) return;
    lines.push_back(
        fmt::format("pool {}: keys may move; how many depends on servers found at run time", after.name));
    return;
  }
  if (old_members == new_members && config::keeps_placement(before, after)) return;
  if (const auto share = moved_share(before, after); share > 0) {
    lines.push_back(fmt::format("pool {}: {:.1f}% of the keys move", after.name, share * 100));
  }
  if (before.hash_tag != after.hash_tag && new_members.size() > 1) {
    lines.push_back(fmt::format("pool {}: keys that hold a hash tag move", after.name));
  }
}

void describe_route_moves(const config::Listener& before, const config::Listener& after, Lines& lines) {
  std::set<std::string_view> prefixes;
  for (const auto& route : before.routes) prefixes.insert(route.prefix);
  for (const auto& route : after.routes) prefixes.insert(route.prefix);
  const RouteFinder old_routes(before);
  const RouteFinder new_routes(after);
  for (const auto prefix : prefixes) {
    const auto* from = old_routes.find(prefix);
    const auto* to = new_routes.find(prefix);
    if (from == nullptr || (to != nullptr && to->pool == from->pool)) continue;
    const auto keys = prefix.empty() ? "keys that no prefix takes"
                                     : fmt::format("keys under \"{}\"", config::printable(prefix));
    lines.push_back(fmt::format("listener {}: {} move from pool {} to {}", after.name, keys, from->pool,
                                to != nullptr ? "pool " + to->pool : "no route"));
  }
}

Lines describe_moves(const config::Table& before, const config::Table& after) {
  Lines lines;
  for (const auto& [name, pool] : after.pools) {
    if (before.pools.contains(name)) describe_pool_moves(before.pools.at(name), pool, lines);
  }
  for (const auto& listener : before.listeners) {
    if (const auto* successor = config::successor_of(listener, after))
      describe_route_moves(listener, *successor, lines);
  }
  return lines;
}

void print_closed_listeners(const config::Table& before, const config::Table& after) {
  for (const auto& listener : before.listeners) {
    const auto* successor = config::successor_of(listener, after);
    if (successor == nullptr || config::demands_more(listener, *successor))
      fmt::print("listener {}: its clients are disconnected\n", listener.name);
  }
}

}  // namespace

void diff(const std::string& old_file, const std::string& new_file) {
  const auto before = config::load_file(old_file);
  const auto after = config::load_file(new_file);
  const auto changes = config::list_changes(before, after);
  const auto moves = describe_moves(before, after);
  if (changes.empty() && moves.empty()) return fmt::print("no changes\n");
  if (!changes.empty()) fmt::print("{}\n\n", fmt::join(changes, "\n"));
  fmt::print("{}\n", fmt::join(moves.empty() ? Lines{"no keys move"} : moves, "\n"));
  print_closed_listeners(before, after);
  try {
    config::check_reload(before, after);
  } catch (const config::Error& error) {
    fmt::print("\na running proxy would refuse this reload:\n{}\n", error.what());
  }
}

}  // namespace sluice::cli
