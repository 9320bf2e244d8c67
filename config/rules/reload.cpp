#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "config/load.h"
#include "config/route_pools.h"
#include "config/text.h"
#include "config/values.h"

namespace sluice::config {
namespace {

// What a pool's placement is computed from. Addresses are left out, since a named server may move.
std::vector<std::pair<std::string, std::uint32_t>> labels_and_weights(const Pool& pool) {
  std::vector<std::pair<std::string, std::uint32_t>> members;
  for (const auto& server : listed_members(pool)) members.emplace_back(ring_label(server), server.weight);
  if (pool.distribution == Distribution::ketama) std::ranges::sort(members);
  return members;
}

// A named server may move with its data, but not to where another's data is.
bool takes_anothers_address(const Pool& before, const Pool& after) {
  std::map<std::string, std::set<std::string>> labels;
  for (const Server& server : before.servers) labels[canonical(server.address)].insert(ring_label(server));
  return after.servers.size() > 1 && std::ranges::any_of(after.servers, [&](const Server& server) {
           const auto found = labels.find(canonical(server.address));
           return found != labels.end() && !found->second.contains(ring_label(server));
         });
}

using RoutesByPrefix = std::map<std::string_view, const Route*>;

RoutesByPrefix routes_by_prefix(const Listener& listener) {
  RoutesByPrefix routes;
  for (const Route& route : listener.routes) routes[route.prefix] = &route;
  return routes;
}

const Route* route_taking(std::string_view key, const RoutesByPrefix& routes) {
  while (!key.empty() && !routes.contains(key)) key.remove_suffix(1);
  return routes.contains(key) ? routes.at(key) : nullptr;
}

// Counters and locks are on the home alone, so a pool that is added must not take that over by its name.
bool moves_home_unasked(const Route& before, const Route& after) {
  if (!after.replicas || !after.replicas->home.empty()) return false;
  const std::vector<std::string_view> pools = update_order(after);
  return std::find(pools.begin() + 1, pools.end(), update_order(before).front()) != pools.end();
}

bool is_only_renamed(const Pool& before, const Pool& after) {
  return before.servers == after.servers && before.cluster == after.cluster &&
         before.sentinel == after.sentinel && keeps_placement(before, after);
}

// Keys that lose their route get an error and not a miss, so that is no move.
void check_prefix_moves(const Table& running, const Listener& before, const Table& next,
                        const Listener& after, std::vector<std::string>& mistakes) {
  const RoutesByPrefix old_routes = routes_by_prefix(before);
  const RoutesByPrefix new_routes = routes_by_prefix(after);
  std::set<std::string_view> prefixes;
  for (const auto* routes : {&old_routes, &new_routes}) {
    for (const auto& [prefix, route] : *routes) prefixes.insert(prefix);
  }
  for (const std::string_view prefix : prefixes) {
    const Route* old_route = route_taking(prefix, old_routes);
    const Route* new_route = route_taking(prefix, new_routes);
    if (old_route == nullptr || new_route == nullptr) continue;
    if (moves_home_unasked(*old_route, *new_route)) {
      mistakes.push_back(fmt::format(
          "listeners.{}.routes: the change would look in pool {} for counters and locks under \"{}\" that "
          "pool {} holds; name the one that you mean in `replicas.home`",
          after.name, update_order(*new_route).front(), printable(prefix), update_order(*old_route).front()));
    }
    const std::string& from = old_route->pool;
    const std::string& to = new_route->pool;
    if (from == to) continue;
    const Pool& source = running.pools.find(from)->second;
    const Data data = next.pools.contains(from) ? next.pools.find(from)->second.data : source.data;
    if (data == Data::cache || is_only_renamed(source, next.pools.find(to)->second)) continue;
    mistakes.push_back(
        fmt::format("listeners.{}.routes: the change would look in pool {} for keys under \"{}\" that pool "
                    "{} holds; set `data: cache` on that pool if it can lose keys, or move the data and "
                    "restart",
                    after.name, to, printable(prefix), from));
  }
}

}  // namespace

const Listener* successor_of(const Listener& listener, const Table& next) {
  auto found = std::ranges::find(next.listeners, listener.name, &Listener::name);
  if (found == next.listeners.end())
    found = std::ranges::find(next.listeners, listener.listen, &Listener::listen);
  return found == next.listeners.end() || found->protocol != listener.protocol ? nullptr : &*found;
}

bool demands_more(const Listener& before, const Listener& after) {
  const auto wants_certificate = [](const Listener& listener) {
    return listener.tls && !listener.tls->ca.empty();
  };
  return (after.auth && !before.auth) || (after.tls && !before.tls) ||
         (wants_certificate(after) && !wants_certificate(before));
}

bool keeps_placement(const Pool& before, const Pool& after) {
  if (before.protocol != after.protocol || before.discover.has_value() != after.discover.has_value())
    return false;
  if (!before.cluster.empty() || !after.cluster.empty())
    return before.cluster.empty() == after.cluster.empty();
  const auto source = [](const Discover& from) { return std::tie(from.dns, from.port, from.srv); };
  if (before.discover && source(*before.discover) != source(*after.discover)) return false;
  const auto old_members = labels_and_weights(before);
  const auto new_members = labels_and_weights(after);
  if (old_members.size() == 1 && new_members.size() == 1) {
    const bool is_same_server = !before.servers.empty() && !after.servers.empty() &&
                                canonical(before.servers[0].address) == canonical(after.servers[0].address);
    return is_same_server || old_members[0].first == new_members[0].first;
  }
  return old_members == new_members && before.distribution == after.distribution &&
         before.hash == after.hash && before.hash_tag == after.hash_tag && before.vnodes == after.vnodes;
}

void check_reload(const Table& running, const Table& next) {
  std::vector<std::string> mistakes;
  for (const auto& [name, pool] : next.pools) {
    const auto before = running.pools.find(name);
    if (pool.data == Data::cache || before == running.pools.end()) continue;
    if (keeps_placement(before->second, pool) && !takes_anothers_address(before->second, pool)) continue;
    mistakes.push_back(
        fmt::format("pools.{}: the change would move keys to servers that do not hold them; "
                    "set `data: cache` on the pool if it can lose keys, or move the data and restart",
                    name));
  }
  for (const Listener& before : running.listeners) {
    if (const Listener* after = successor_of(before, next))
      check_prefix_moves(running, before, next, *after, mistakes);
  }
  if (!mistakes.empty()) throw Error(fmt::to_string(fmt::join(mistakes, "\n")));
}

}  // namespace sluice::config
