// Takes a request that was turned away to the server that will run it.
#pragma once

#include <functional>

#include "proxy/protocol/redis/topology/bounce.h"
#include "proxy/protocol/redis/topology/directory.h"
#include "routing/core/task.h"

namespace sluice::redis {

struct Pursuit {
  // `request.reply` is what `server` answered. Leaves the final reply there, and does not complete it.
  // False when no server would run it.
  Task<bool> run(routing::Request& request, ServerPointer server) const;

  const Directory& directory;
  std::string_view master;  // in a Sentinel pool
  TimePoint started;
  TimePoint outage_started;  // when requests for this primary began to fail
  // The connection to use; the server's shared one when this is unset.
  std::function<routing::Route&(const ServerPointer&)> connection_to;

 private:
  [[nodiscard]] ServerPointer lead(const Bounce& bounce, const routing::Request& request,
                                   const routing::Server& sender) const;
  Task<bool> attempt(routing::Request& request, const ServerPointer& server, bool asking) const;
  Task<bool> run_key_by_key(routing::Request& request, const ServerPointer& server) const;
};

// Ends the pursuit. A plain client would make nothing of a redirection, so it gets an error in its place.
void give_up(routing::Request& request, const Bounce& bounce);

}  // namespace sluice::redis
