// The route table's JSON Schema, for editors.
#pragma once

#include <string>

namespace sluice::config {

std::string json_schema();

}  // namespace sluice::config
