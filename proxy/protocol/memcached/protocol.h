// Memcached: the classic, meta and binary protocols toward clients, and the first two toward servers.
#pragma once

#include "proxy/pipeline/protocol.h"

namespace sluice::memcached {

const pipeline::Protocol& protocol();

}  // namespace sluice::memcached
