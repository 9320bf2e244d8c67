#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "config/load.h"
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

using PoolsByPrefix = std::map<std::string_view, std::string_view>;

PoolsByPrefix pools_by_prefix(const Listener& listener) {
  PoolsByPrefix pools;
  for (const Route& route : listener.routes) pools[route.prefix] = route.pool;
  return pools;
}

// Empty when no route takes the key.
std::string_view pool_taking(std::string_view key, const PoolsByPrefix& pools) {
  while (!key.empty() && !pools.contains(key)) key.remove_suffix(1);
  return pools.contains(key) ? pools.at(key) : std::string_view();
}

bool is_only_renamed(const Pool& before, const Pool& after) {
  return before.servers == after.servers && before.cluster == after.cluster &&
         before.sentinel == after.sentinel && keeps_placement(before, after);
}

// Keys that lose their route get an error and not a miss, so that is no move.
void check_prefix_moves(const Table& running, const Listener& before, const Table& next,
                        const Listener& after, std::vector<std::string>& mistakes) {
  const PoolsByPrefix old_pools = pools_by_prefix(before);
  const PoolsByPrefix new_pools = pools_by_prefix(after);
  std::set<std::string_view> prefixes;
  for (const auto* pools : {&old_pools, &new_pools}) {
    for (const auto& [prefix, pool] : *pools) prefixes.insert(prefix);
  }
  for (const std::string_view prefix : prefixes) {
    const std::string_view from = pool_taking(prefix, old_pools);
    const std::string_view to = pool_taking(prefix, new_pools);
    if (from.empty() || to.empty() || from == to) continue;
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
    if (pool.data == Data::cache || before == running.pools.end() || keeps_placement(before->second, pool))
      continue;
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
