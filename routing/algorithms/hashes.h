// The hashes that place keys, computed as libmemcached and twemproxy compute them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "config/table.h"

namespace sluice::routing {

using KeyHash = std::uint32_t (*)(std::string_view);

KeyHash key_hash(config::Hash hash, config::Distribution distribution);

// The MD5 digest as four little-endian words.
std::array<std::uint32_t, 4> md5_words(std::string_view text);

}  // namespace sluice::routing
