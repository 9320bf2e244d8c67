// Tells reads apart, for the policies that give one read's reply to another.
#pragma once

#include <cstdint>

#include "routing/core/request.h"
#include "routing/core/versions.h"

namespace sluice::routing {

// The key within its database.
inline std::uint64_t key_identity(const Request& request) { return request.key_hash + request.lane.database; }

// The whole question: command, key, arguments, database and protocol version.
inline std::uint64_t signature_of(const Request& read) {
  const std::uint64_t traits =
      std::uint64_t{read.lane.database} << 16 | read.form << 1 | (read.lane.resp3 ? 1 : 0);
  return hash_key(read.bytes) + traits * 0x9e3779b97f4a7c15;
}

}  // namespace sluice::routing
