#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "config/load.h"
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

}  // namespace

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
        fmt::format("pools.{}: the change would move keys to servers that do not hold them; set `data: "
                    "cache` on the pool if it "
                    "can lose keys, or move the data and restart",
                    name));
  }
  if (!mistakes.empty()) throw Error(fmt::to_string(fmt::join(mistakes, "\n")));
}

}  // namespace sluice::config
