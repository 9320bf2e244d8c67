// mcrouter's pools, and the means to read its JSON objects without passing anything over in silence.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/import/draft.h"

namespace sluice::config {

// An object whose properties are taken one by one, so that the rest can be named.
class Properties {
 public:
  Properties(json::object object, std::string where) : left_(std::move(object)), where_(std::move(where)) {}

  [[nodiscard]] const std::string& where() const { return where_; }
  [[nodiscard]] std::string where(std::string_view key) const {
    return where_ + (where_.empty() ? "" : ".") + std::string(key);
  }
  [[nodiscard]] bool has(std::string_view key) const { return left_.contains(key); }

  // Null when absent.
  json::value take(std::string_view key);
  // These throw Error when the property is absent or of another kind.
  json::value take(std::string_view key, json::kind kind);
  std::string take_text(std::string_view key) {
    return std::string(take(key, json::kind::string).get_string());
  }
  double take_number(std::string_view key);

  void note_the_rest(Draft& draft) const;

 private:
  json::object left_;
  std::string where_;
};

// Throws Error unless `value` is an object.
Properties properties_of(const json::value& value, const std::string& where);

class McrouterPools {
 public:
  explicit McrouterPools(Draft& draft) : draft_(draft) {}

  void define(const std::string& name, Properties pool);
  // These give names in the route table, and throw Error for a pool that was not defined.
  [[nodiscard]] const std::string& whole(const std::string& name, const std::string& where) const;
  // A pool for each of its servers, for routes that treat every server as a full copy.
  const std::vector<std::string>& one_by_one(const std::string& name, const std::string& where);

 private:
  Draft& draft_;
  std::map<std::string, std::string> names_;
  std::map<std::string, std::vector<std::string>> singles_;
};

}  // namespace sluice::config
