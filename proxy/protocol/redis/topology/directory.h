// One worker's newest knowledge of a Cluster or Sentinel pool. A request keeps to the plan that it started
// under, but when it is turned away it looks here.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "routing/core/router.h"

namespace sluice::redis {

using ServerPointer = std::shared_ptr<routing::Server>;

// Workers raise it, and the pool's watch answers by asking the servers sooner. It is in the shared
// registry under the pool's name.
struct Doubt {
  std::atomic<bool> raised{false};
};

// The servers of one plan.
struct Layout {
  struct Group {
    std::string name;  // a Sentinel master's; empty in a Cluster
    ServerPointer primary;
    std::vector<ServerPointer> replicas;
  };
  std::vector<Group> groups;  // one per member
  std::shared_ptr<const routing::Placement> placement;
  // A request may be redirected to any later plan's servers, so its own plan keeps those alive too.
  std::shared_ptr<Layout> later;
};

class Directory {
 public:
  Directory(routing::Host& host, const config::Pool& pool);

  // Returns the new layout, for the plan's router to keep.
  std::shared_ptr<const Layout> update(const routing::PoolPlan& plan);

  // The primary of a Cluster's slot, or of the Sentinel master of that name. Null if there is none.
  [[nodiscard]] ServerPointer owner(std::string_view name, std::uint32_t slot) const;
  // Only a listed node is ever sent the pool's credentials. Null for any other address.
  [[nodiscard]] ServerPointer find(const config::Address& address) const;
  void doubt() const { doubt_->raised.store(true, std::memory_order_relaxed); }

  [[nodiscard]] const Layout& layout() const { return *layout_; }
  [[nodiscard]] bool cluster() const { return cluster_; }
  [[nodiscard]] Duration timeout() const { return timeout_; }
  [[nodiscard]] routing::Loop& loop() const { return host_.loop; }
  [[nodiscard]] const routing::Dialect& dialect() const { return host_.dialect(config::Protocol::redis); }

 private:
  routing::Host& host_;
  const std::shared_ptr<Doubt> doubt_;
  std::shared_ptr<Layout> layout_;
  Duration timeout_{};
  bool cluster_ = false;
};

}  // namespace sluice::redis
