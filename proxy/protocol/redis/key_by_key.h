// MGET, MSET, DEL and their kin as one command for each key, where they cannot run whole.
#pragma once

#include <span>
#include <string_view>

#include "proxy/protocol/redis/command_table.h"
#include "routing/core/bytes.h"

namespace sluice::redis {

Bytes command_for_key(const Command& command, Arguments words, std::size_t position);
// Writes the reply that the whole command would have had, or else the first error.
void merge_key_replies(BytesBuilder& out, std::string_view command,
                       std::span<const std::string_view> replies);

}  // namespace sluice::redis
