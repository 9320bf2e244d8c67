// One client's whole visit to a real worker, whose servers answer at once. No sockets, and no time passes.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "config/table.h"
#include "tests/fuzz/targets/pieces.h"

namespace sluice::fuzz {

// One server connection: takes a command off the front of `commands`, and returns its reply.
using Responder = std::function<std::string(std::string_view& commands)>;

// Two servers take the keys that start with "f", under a policy, and two others take the rest.
std::shared_ptr<const config::Table> conversation_table(const std::string& protocol);

// What the client is sent in return for `pieces`. Each server connection gets a copy of `responder`.
// Requires that the client is closed once it has hung up, and that all memory comes back.
std::string converse(const std::shared_ptr<const config::Table>& table, const Responder& responder,
                     const Pieces& pieces);

}  // namespace sluice::fuzz
