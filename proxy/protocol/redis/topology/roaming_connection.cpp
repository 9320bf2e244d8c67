#include "proxy/protocol/redis/topology/roaming_connection.h"

#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/topology/pursuit.h"
#include "routing/core/ask.h"

namespace sluice::redis {

Job RoamingConnection::carry(routing::Request& request) {
  // A client that has lost its watch starts again at once, and should not spin until the slot has moved.
  constexpr Duration pause_after_lost_watch = 20ms;
  const Directory& directory = primary_->directory();
  co_await routing::Ask(connection_to(primary_->node()), request);
  if (request.patient || form_of(request) == Form::subscription) {
    const TimePoint now = directory.loop().now();
    const Pursuit pursuit{
        directory, primary_->name(), now, now,
        [this](const ServerPointer& node) -> routing::Route& { return connection_to(node); }};
    co_await pursuit.run(request, primary_->node());
  } else if (request.reply.server_failed()) {
    directory.doubt();
  } else if (bounce_of(request)) {
    directory.doubt();
    if (listener_ != nullptr) listener_->on_connection_lost();
    co_await directory.loop().sleep(pause_after_lost_watch);
  }
  request.complete();
}

routing::Route& RoamingConnection::connection_to(const ServerPointer& node) {
  node_ = node;
  auto& connection = connections_[node.get()];
  if (!connection) connection = node->open_private(lane_, listener_);
  if (hung_up_) connection->hang_up();
  return *connection;
}

void RoamingConnection::hang_up() {
  hung_up_ = true;
  for (const auto& [node, connection] : connections_) connection->hang_up();
}

bool RoamingConnection::leads_to(const routing::Server& server) const {
  const Directory& directory = primary_->directory();
  return directory.cluster() && server.state().pool == node_->state().pool &&
         directory.find(node_->state().address) == node_;
}

}  // namespace sluice::redis
