// `state_dir` is optional, but some settings keep "no stale read" through a restart only with it.
#pragma once

#include <optional>
#include <string>

#include "config/table.h"

namespace sluice::config {

// "KEY: problem; fix" for the first such setting of a table that has no `state_dir`.
std::optional<std::string> state_warning(const Table& table);

}  // namespace sluice::config
