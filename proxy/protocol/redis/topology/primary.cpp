#include "proxy/protocol/redis/topology/primary.h"

#include <algorithm>

#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/topology/detours.h"
#include "proxy/protocol/redis/topology/roaming_connection.h"
#include "proxy/protocol/redis/topology/trip.h"

namespace sluice::redis {
namespace {

// The primaries of a pool's newest plan.
struct Roster {
  Roster(routing::Host& host, const config::Pool& pool)
      : directory(std::make_shared<Directory>(host, pool)) {}

  std::shared_ptr<Directory> directory;
  std::vector<std::shared_ptr<Primary>> primaries;
};

// What a router's pointer to a primary keeps alive.
struct PrimaryShare {
  std::shared_ptr<Roster> roster;
  std::shared_ptr<const Layout> layout;
  std::shared_ptr<Primary> primary;
};

}  // namespace

Primary::Primary(std::shared_ptr<Directory> directory, const Layout::Group& group,
                 std::shared_ptr<routing::ServerState> state)
    : Server(std::move(state)), directory_(std::move(directory)), node_(group.primary), name_(group.name) {}

std::vector<ServerPointer> Primary::all_of(routing::Host& host, const routing::PoolPlan& plan) {
  const config::Pool& pool = *plan.settings;
  const auto roster = host.registry.obtain<Roster>(pool.name + (pool.sentinel ? "\ns" : "\nc"), host, pool);
  const auto layout = roster->directory->update(plan);
  const auto earlier = std::exchange(roster->primaries, {});
  for (const auto& primary : earlier) primary->group_ = nullptr;

  std::vector<ServerPointer> servers;
  for (std::size_t index = 0; index < layout->groups.size(); ++index) {
    const Layout::Group& group = layout->groups[index];
    const auto kept = std::ranges::find_if(earlier, [&](const auto& known) {
      return known->node_ == group.primary && known->name_ == group.name;
    });
    const auto& primary = roster->primaries.emplace_back(
        kept == earlier.end() ? std::make_shared<Primary>(roster->directory, group, plan.states[index])
                              : *kept);
    primary->group_ = &group;
    servers.emplace_back(std::make_shared<PrimaryShare>(PrimaryShare{roster, layout, primary}),
                         primary.get());
  }
  return servers;
}

void Primary::send(routing::Request& request) {
  if (request.slot == routing::no_slot) return node_->send(request);  // it is for this very server
  if ((request.dropped_replies != 0 || form_of(request) == Form::dump) && directory_->cluster()) {
    send_apart(*this, request);
  } else if (form_of(request) == Form::script && directory_->cluster()) {
    send_enclosed(*this, request);
  } else {
    Trip::start(*this, request);
  }
}

std::unique_ptr<routing::PrivateConnection> Primary::open_private(routing::Lane lane,
                                                                  routing::PushListener* listener) {
  return std::make_unique<RoamingConnection>(shared_from_this(), lane, listener);
}

bool Primary::replaced(const routing::Request& request) const {
  if (group_ != nullptr) return false;
  const ServerPointer owner = directory_->owner(name_, request.slot);
  return owner && owner != node_;
}

routing::Server* Primary::next_replica() {
  if (group_ == nullptr) return nullptr;
  for (std::size_t left = group_->replicas.size(); left != 0; --left) {
    routing::Server& replica = *group_->replicas[++replica_turn_ % group_->replicas.size()];
    if (replica.state().health.up()) return &replica;
  }
  return nullptr;
}

}  // namespace sluice::redis
