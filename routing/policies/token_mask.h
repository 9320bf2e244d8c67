// Servers count their compare-and-swap tokens alike, so one's token could succeed on another. Where a key
// may change servers, its tokens are flipped by a mask of the server's own.
#pragma once

#include "config/values.h"
#include "routing/core/server.h"
#include "routing/core/versions.h"

namespace sluice::routing {

// The same in every proxy, and low enough for clients that hold tokens as doubles.
inline std::uint64_t token_mask(const Server& server) {
  return hash_key(config::canonical(server.state().address)) >> 12;
}

}  // namespace sluice::routing
