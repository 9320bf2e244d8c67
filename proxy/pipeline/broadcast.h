// Sends one command to every server of some pools.
#pragma once

#include <span>

#include "proxy/pipeline/client.h"
#include "routing/core/task.h"

namespace sluice::pipeline {

// Each address once, in the same order in every worker and proxy.
Vector<routing::Server*> servers_of(std::span<routing::Pool* const> pools);

// Sends a duplicate of `request` down each route, and returns the replies in the same order.
Task<Vector<routing::Reply>> send_to_each(const routing::Request& request, Vector<routing::Route*> routes);
inline Task<Vector<routing::Reply>> broadcast(const routing::Request& request,
                                              const Vector<routing::Server*>& servers) {
  return send_to_each(request, {servers.begin(), servers.end()});
}

// The first reply that did not succeed, or else the first.
routing::Reply worst_of(const Client& client, const Vector<routing::Reply>& replies);

// Runs a command that empties servers on all that hold the listener's keys or copies of them, and makes
// the proxy forget what it remembers. Refused, naming the setting, without `allow_flush`. Call it inside
// a barrier.
Task<routing::Reply> flush_everything(Client& client, const routing::Request& request);

}  // namespace sluice::pipeline
