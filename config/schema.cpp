#include "config/schema.h"

#include <boost/json/serialize.hpp>

#include "config/keys/keys.h"

namespace sluice::config {

std::string json_schema() {
  json::object schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
                      {"title", "Sluice route table"}};
  for (const auto& entry : table_type().schema) schema[entry.key()] = entry.value();
  schema["definitions"].emplace_object()["variable"] = variable_schema();
  return json::serialize(schema);
}

}  // namespace sluice::config
