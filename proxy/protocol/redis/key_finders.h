// The values of Command::find_keys, named after where the keys stand.
#pragma once

#include "proxy/protocol/redis/command_table.h"

namespace sluice::redis::key_finders {

using Positions = std::vector<std::uint32_t>;

bool counted_first(Arguments arguments, Positions& positions);             // ZUNION 2 a b
bool counted_second(Arguments arguments, Positions& positions);            // EVAL script 2 a b
bool counted_pairs(Arguments arguments, Positions& positions);             // MSETEX 2 a 1 b 2
bool destination_then_counted(Arguments arguments, Positions& positions);  // ZUNIONSTORE c 2 a b
bool after_subcommand(Arguments arguments, Positions& positions);          // OBJECT ENCODING a
bool streams(Arguments arguments, Positions& positions);                   // XREAD STREAMS a b 0 0
bool radius_search(Arguments arguments, Positions& positions);             // GEORADIUS a ... STORE b
// SORT a BY weight:* STORE b. A pattern counts as a key, so that it too must lead to the key's server.
bool sorted(Arguments arguments, Positions& positions);

}  // namespace sluice::redis::key_finders
