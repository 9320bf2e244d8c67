// Changes the expiry times and compare-and-swap tokens inside commands and replies.
#pragma once

#include <cstdint>

#include "routing/core/dialect.h"

namespace sluice::memcached {

// The expiry time under which an item lives for at most `ttl`, or else for the shortest time there is.
std::int32_t expiry_after(Duration ttl, Duration unix_time);

Bytes with_limited_expiry(const Bytes& command, const routing::ExpiryRule& rule);
Bytes command_with_flipped_tokens(const Bytes& command, std::uint64_t mask);
Bytes reply_with_flipped_tokens(const Bytes& reply, std::uint64_t mask);

}  // namespace sluice::memcached
