#include "routing/core/versions.h"

#include <xxhash.h>

namespace sluice::routing {

std::uint64_t hash_key(std::string_view key) { return XXH3_64bits(key.data(), key.size()); }

}  // namespace sluice::routing
