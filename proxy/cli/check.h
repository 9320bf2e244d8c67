// `sluice check`: validates a route table, with no network.
#pragma once

#include <string>

namespace sluice::cli {

// Throws config::Error.
void check(const std::string& file);

}  // namespace sluice::cli
