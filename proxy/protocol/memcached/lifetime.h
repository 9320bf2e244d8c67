// Asks how long an item will live, without taking the lease (W) that a stale item owes its next reader.
//
// `me` can tell, but before 1.6.24 it negates the time, so that -1 is both "never" and "one second". Only
// then is `mg` asked, and if that wins the lease, `md I` hands it back. The codec sends the same request
// once for each step, and `Request::form` says which is next.
#pragma once

#include <string_view>

#include "proxy/protocol/memcached/commands.h"

namespace sluice::memcached {

Command spell_lifetime_question(std::string_view key);
// For a request in the form `lifetime_check` or `lease_return`.
Bytes spell_lifetime_step(const routing::Request& request);
// Looks at the reply to one step. True when the request has been readied for another.
bool take_next_lifetime_step(routing::Request& request, bool server_negates);

Duration read_lifetime(std::string_view hit);

}  // namespace sluice::memcached
