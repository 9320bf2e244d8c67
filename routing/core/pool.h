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

  [[nodiscard]] Shard locate(std::string_view key) const {
    if (servers_.empty()) return {};
    return {servers_[plan_.placement->owner(key)].get()};
  }

  void send(Request& request) override {
    Server* owner = locate(request.key).server;
    if (owner == nullptr) return request.complete(no_members());
    owner->send(request);
  }

  [[nodiscard]] Reply no_members() const {
    return dialect_.refusal("pool " + plan_.settings->name + " has no servers yet");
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
