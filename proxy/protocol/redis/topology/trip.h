// One request's way through a Primary. Nearly always it goes to the node and comes back; otherwise it is
// read from a replica, or pursued in its turn.
#pragma once

#include "proxy/protocol/redis/topology/line.h"
#include "routing/core/server.h"
#include "routing/core/task.h"

namespace sluice::redis {

class Primary;

class Trip final : public memory::Pooled, Place, routing::Receiver {
 public:
  static void start(Primary& primary, routing::Request& request);

 private:
  Trip(Primary& primary, routing::Request& request);

  void depart() override;
  void receive(routing::Request& request) override;
  void pursue() override { follow_bounce(); }

  void send_to_node();
  Job read_replica(routing::Server& replica);
  Job follow_bounce();
  void finish();

  Primary& primary_;
  routing::Receiver* sender_;
  TimePoint started_;
};

}  // namespace sluice::redis
