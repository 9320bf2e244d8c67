// Reads from a running proxy's admin port.
#pragma once

#include <string>

#include "config/table.h"

namespace sluice::admin {

// The body of a GET. Throws when there is no answer within a few seconds, or it is not 200.
std::string fetch(const config::Address& address, const char* path);

}  // namespace sluice::admin
