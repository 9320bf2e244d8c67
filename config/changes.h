// What differs between two route tables, by meaning: layout, anchors and spelt-out defaults make no
// difference.
#pragma once

#include <string>
#include <vector>

#include "config/table.h"

namespace sluice::config {

// One line for each setting added (+), removed (-) or changed (~). No line holds a secret.
std::vector<std::string> list_changes(const Table& before, const Table& after);

}  // namespace sluice::config
