// Requests that must change shape before a Cluster's redirections can be followed safely.
#pragma once

#include "routing/core/request.h"
#include "routing/core/task.h"

namespace sluice::redis {

// Sends the commands that were added behind the real one as requests of their own, since the key may leave
// the node between any two of them.
Job send_apart(routing::Route& primary, routing::Request& request);

// A script can fail in the very words of a redirection. Alone in a transaction it cannot be mistaken for
// one: a node turns it away when it is queued, and whatever it says itself comes inside EXEC's array.
Job send_enclosed(routing::Route& primary, routing::Request& script);
// Turns the request that `send_enclosed` made back into the bare script.
void remove_enclosure(routing::Request& enclosed);

}  // namespace sluice::redis
