// A member of a Cluster or Sentinel pool, as routes see it: a server whose requests reach the right node
// even while keys move and replicas are promoted.
#pragma once

#include <memory>

#include "proxy/protocol/redis/topology/directory.h"
#include "proxy/protocol/redis/topology/line.h"

namespace sluice::redis {

// It lasts as long as its node is the member's primary, so a new plan disturbs nobody who waits on it.
class Primary final : public routing::Server, public std::enable_shared_from_this<Primary> {
 public:
  Primary(std::shared_ptr<Directory> directory, const Layout::Group& group,
          std::shared_ptr<routing::ServerState> state);

  // One for each member of the plan.
  static std::vector<ServerPointer> all_of(routing::Host& host, const routing::PoolPlan& plan);

  void send(routing::Request& request) override;
  std::unique_ptr<routing::PrivateConnection> open_private(routing::Lane lane,
                                                           routing::PushListener* listener) override;
  void recover() override { node_->recover(); }

  [[nodiscard]] const Directory& directory() const { return *directory_; }
  [[nodiscard]] const ServerPointer& node() const { return node_; }
  [[nodiscard]] std::string_view name() const { return name_; }

 private:
  friend class Trip;

  // Whether a newer plan has given the request's keys to another node, and dropped this one.
  [[nodiscard]] bool replaced(const routing::Request& request) const;
  // Each that is up in turn; null when none is.
  routing::Server* next_replica();

  const std::shared_ptr<Directory> directory_;
  const ServerPointer node_;
  const std::string name_;
  const Layout::Group* group_ = nullptr;  // in the newest layout, unless that has dropped it
  std::size_t replica_turn_ = 0;
  TimePoint outage_started_ = TimePoint::max();
  Lines lines_{directory_->loop()};
};

}  // namespace sluice::redis
