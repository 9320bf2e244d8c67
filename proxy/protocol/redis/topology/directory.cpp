#include "proxy/protocol/redis/topology/directory.h"

#include <algorithm>

namespace sluice::redis {

Directory::Directory(routing::Host& host, const config::Pool& pool)
    : host_(host), doubt_(host.shared.registry.obtain<Doubt>(pool.name)) {}

std::shared_ptr<const Layout> Directory::update(const routing::PoolPlan& plan) {
  const config::Pool& pool = *plan.settings;
  timeout_ = pool.timeout;
  cluster_ = !pool.cluster.empty();
  auto layout = std::make_shared<Layout>();
  layout->placement = plan.placement;
  for (std::size_t index = 0; index < plan.states.size(); ++index) {
    layout->groups.push_back(
        {plan.membership.members[index].name, host_.server(pool, plan.states[index]), {}});
  }
  for (std::size_t index = 0; index < plan.replica_states.size(); ++index) {
    layout->groups[plan.membership.replicas[index].member].replicas.push_back(
        host_.server(pool, plan.replica_states[index]));
  }
  if (layout_) layout_->later = layout;
  return layout_ = std::move(layout);
}

ServerPointer Directory::owner(std::string_view name, std::uint32_t slot) const {
  const auto& groups = layout_->groups;
  if (slot == routing::no_slot || groups.empty()) return nullptr;
  if (cluster_) return groups[layout_->placement->slot_owner(slot)].primary;
  const auto group = std::ranges::find(groups, name, &Layout::Group::name);
  return group == groups.end() ? nullptr : group->primary;
}

ServerPointer Directory::find(const config::Address& address) const {
  for (const Layout::Group& group : layout_->groups) {
    if (group.primary->state().address == address) return group.primary;
    for (const ServerPointer& replica : group.replicas) {
      if (replica->state().address == address) return replica;
    }
  }
  return nullptr;
}

}  // namespace sluice::redis
