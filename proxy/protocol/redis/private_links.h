// One client's own server connections, for what cannot share one: WATCH and blocking commands. They are
// kept for reuse, as a client that connects directly would keep its own.
#pragma once

#include <memory>

#include "routing/core/server.h"

namespace sluice::redis {

struct PrivateLink final : routing::PushListener, memory::Pooled {
  PrivateLink(routing::Server& its_server, routing::Lane its_lane)
      : server(&its_server), lane(its_lane), connection(its_server.open_private(its_lane, this)) {}

  void on_push(Bytes /*message*/) override {}
  void on_connection_lost() override { spent = true; }

  routing::Server* server;
  routing::Lane lane;
  bool spent = false;  // the server has forgotten it, or it is in no state to be used again
  std::unique_ptr<routing::PrivateConnection> connection;
};

class PrivateLinks {
 public:
  std::shared_ptr<PrivateLink> to(routing::Server& server, routing::Lane lane) {
    std::erase_if(links_, [](const auto& link) { return link->spent; });
    for (const auto& link : links_) {
      if (link->server == &server && link->lane == lane) return link;
    }
    if (links_.size() == most_kept) links_.erase(links_.begin());
    return links_.emplace_back(std::make_shared<PrivateLink>(server, lane));
  }

  // Those in use stay open for their users.
  void clear() { links_.clear(); }

 private:
  static constexpr std::size_t most_kept = 16;

  Vector<std::shared_ptr<PrivateLink>> links_;
};

}  // namespace sluice::redis
