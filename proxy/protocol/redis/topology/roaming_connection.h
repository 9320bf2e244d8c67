// A client's own connection to a Primary. Blocking commands and subscriptions are followed to other nodes.
// WATCH cannot be, since only the first node knows what has changed: its listener is told that it is lost.
#pragma once

#include <map>
#include <memory>

#include "proxy/protocol/redis/topology/primary.h"

namespace sluice::redis {

class RoamingConnection final : public routing::PrivateConnection, public memory::Pooled {
 public:
  RoamingConnection(std::shared_ptr<Primary> primary, routing::Lane lane, routing::PushListener* listener)
      : primary_(std::move(primary)), lane_(lane), listener_(listener), node_(primary_->node()) {}

  void send(routing::Request& request) override { carry(request); }
  void hang_up() override;
  [[nodiscard]] bool leads_to(const routing::Server& server) const override;

 private:
  Job carry(routing::Request& request);
  routing::Route& connection_to(const ServerPointer& node);

  const std::shared_ptr<Primary> primary_;
  const routing::Lane lane_;
  routing::PushListener* listener_;
  ServerPointer node_;  // where the latest request went
  std::map<const routing::Server*, std::unique_ptr<routing::PrivateConnection>> connections_;
  bool hung_up_ = false;
};

}  // namespace sluice::redis
