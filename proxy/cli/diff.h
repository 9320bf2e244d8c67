// `sluice diff`: what a new route table changes, and how many keys it moves.
#pragma once

#include <string>

namespace sluice::cli {

// Throws config::Error.
void diff(const std::string& old_file, const std::string& new_file);

}  // namespace sluice::cli
