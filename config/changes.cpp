#include "config/changes.h"

#include <fmt/format.h>

#include <boost/json/serialize.hpp>

#include "config/keys/keys.h"
#include "config/text.h"

namespace sluice::config {
namespace {

// The key that tells one entry of a list from the others, if its entries have one.
std::string_view identifying_key(std::string_view list_path) {
  if (list_path.ends_with(".routes")) return "prefix";
  if (list_path.ends_with(".servers")) return "address";
  if (list_path.ends_with(".commands")) return "name";
  return {};
}

json::object by_identity(const json::array& entries, std::string_view identity) {
  json::object result;
  for (const auto& entry : entries) result[fmt::format("[{}]", json::serialize(entry.at(identity)))] = entry;
  return result;
}

std::string plain_text(const json::value& value) {
  if (value.is_null()) return "(unset)";
  return value.is_string() && !value.get_string().empty() ? std::string(value.get_string())
                                                          : json::serialize(value);
}

class ChangeList {
 public:
  std::vector<std::string> lines;

  void compare(const std::string& path, const json::value& before, const json::value& after) {
    if (before == after) return;
    if (before.is_object() && after.is_object()) {
      compare_entries(path.empty() ? path : path + '.', before.get_object(), after.get_object());
    } else if (before.is_object() || after.is_object()) {
      // Only the name is shown, because what is under it may be secret.
      add(fmt::format("{} {}", after.is_object() ? '+' : '-', path));
    } else if (const auto identity = identifying_key(path); !identity.empty() && before.is_array()) {
      compare_entries(path, by_identity(before.get_array(), identity),
                      by_identity(after.as_array(), identity));
    } else if (path.ends_with(".auth.password") || path.ends_with(".origin.url")) {
      add(fmt::format("~ {}: changed", path));
    } else {
      add(fmt::format("~ {}: {} -> {}", path, plain_text(before), plain_text(after)));
    }
  }

 private:
  void add(const std::string& line) { lines.push_back(printable(line)); }

  void compare_entries(const std::string& stem, const json::object& before, const json::object& after) {
    for (const auto& entry : before) {
      if (!after.contains(entry.key())) compare(stem + std::string(entry.key()), entry.value(), nullptr);
    }
    for (const auto& entry : after) {
      static const json::value absent;
      const auto* old = before.if_contains(entry.key());
      compare(stem + std::string(entry.key()), old != nullptr ? *old : absent, entry.value());
    }
  }
};

}  // namespace

std::vector<std::string> list_changes(const Table& before, const Table& after) {
  ChangeList changes;
  changes.compare("", table_type().show(before), table_type().show(after));
  return changes.lines;
}

}  // namespace sluice::config
