#include "proxy/net/member_sources.h"

#include <algorithm>
#include <tuple>

namespace sluice::net {
namespace {

// A change to how often it is asked, or to the grace, must not make a source forget its vanished members.
auto dns_question(const config::Pool& pool) {
  const config::Discover from = pool.discover.value_or(config::Discover());
  return std::tuple(from.dns, from.port, from.srv, from.nameserver);
}

bool same_source(const config::Pool& left, const config::Pool& right) {
  return dns_question(left) == dns_question(right) && left.cluster == right.cluster &&
         left.sentinel == right.sentinel;
}

}  // namespace

routing::Memberships MemberSources::known(const config::Table& table, const routing::Plan* running) const {
  routing::Memberships memberships;
  for (const auto& [name, pool] : table.pools) {
    if (!pool.servers.empty()) continue;
    const auto followed = followed_.find(name);
    if (followed != followed_.end() && followed->second.membership &&
        same_source(followed->second.pool, pool)) {
      memberships[name] = *followed->second.membership;
    } else if (running != nullptr && running->pools.contains(name)) {
      const routing::PoolPlan& before = running->pools.at(name);
      const bool same_kind = before.settings->protocol == pool.protocol &&
                             before.settings->cluster.empty() == pool.cluster.empty();
      if (same_kind) memberships[name] = before.membership;
    }
  }
  return memberships;
}

void MemberSources::follow(const config::Table& table) {
  std::erase_if(followed_, [&](const auto& entry) {
    const auto pool = table.pools.find(entry.first);
    return pool == table.pools.end() || !same_source(entry.second.pool, pool->second);
  });
  for (const auto& [name, pool] : table.pools) {
    if (!pool.servers.empty()) continue;
    Followed& followed = start(pool);
    followed.serving = true;
    if (std::exchange(followed.pool, pool) != pool) followed.source->configure(pool);
  }
}

bool MemberSources::prepare(const config::Table& table) {
  bool answered = true;
  for (const auto& [name, pool] : table.pools) {
    if (!pool.servers.empty()) continue;
    const Followed& followed = start(pool);
    answered = answered && (followed.serving || followed.membership);
  }
  return answered;
}

// Unless a pool of that name is followed already.
MemberSources::Followed& MemberSources::start(const config::Pool& pool) {
  Followed& followed = followed_[pool.name];
  if (followed.source) return followed;
  followed.pool = pool;
  followed.source = make_(pool, [this, &followed](routing::Membership membership) {
    if (followed.membership == membership) return;
    followed.membership = std::move(membership);
    if (followed.serving) on_change_();
  });
  return followed;
}

bool MemberSources::all_answered() const {
  return std::ranges::all_of(followed_,
                             [](const auto& entry) { return entry.second.membership.has_value(); });
}

}  // namespace sluice::net
