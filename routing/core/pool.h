// One worker's view of a pool: the bottom of every route.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "routing/core/dialect.h"
#include "routing/core/plan.h"
#include "routing/core/server.h"

namespace sluice::routing {

// Keys may share a command only when they share a shard.
struct Shard {
  Server* server = nullptr;  // null while the pool has no members
  std::uint32_t slot = 0;    // Cluster pools only
  bool operator==(const Shard&) const = default;
};

class Pool final : public Route {
 public:
  Pool(const PoolPlan& plan, std::vector<std::shared_ptr<Server>> servers, const Dialect& dialect)
      : plan_(plan), servers_(std::move(servers)), dialect_(dialect) {}

  [[nodiscard, gnu::always_inline]] Shard locate(std::string_view key) const {
    if (servers_.empty()) return {};
    const Placement& placement = *plan_.placement;
    if (!placement.by_slot()) return {servers_[placement.owner(key)].get()};
    const std::uint32_t slot = key_slot(key);
    return {servers_[placement.slot_owner(slot)].get(), slot};
  }

  void send(Request& request) override {
    const Shard shard = locate(request.key);
    if (shard.server == nullptr) return request.complete(no_members());
    request.slot = shard.slot;
    shard.server->send(request);
  }

  [[nodiscard]] Reply no_members() const {
    return dialect_.refusal("pool " + plan_.settings->name + " has no servers yet");
  }

  // A server's own check sees one key of a command, so whoever sends it several must check each.
  [[nodiscard]] Reply outdated_on(const Server& server) const {
    return dialect_.refusal(server.state().describe(outdated_key));
  }

  [[nodiscard]] std::span<const std::shared_ptr<Server>> servers() const { return servers_; }
  [[nodiscard]] const PoolPlan& plan() const { return plan_; }
  [[nodiscard]] const Dialect& dialect() const { return dialect_; }

 private:
  const PoolPlan& plan_;
  std::vector<std::shared_ptr<Server>> servers_;
  const Dialect& dialect_;
};

}  // namespace sluice::routing
