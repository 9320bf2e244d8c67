#include "config/reader/type.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"

namespace sluice::config {
namespace {

std::vector<std::string_view> names_of_keys(const std::vector<KeyOutline>& keys) {
  std::vector<std::string_view> names(keys.size());
  std::ranges::transform(keys, names.begin(), &KeyOutline::name);
  return names;
}

void refuse_unknown_key(const Place& parent, std::size_t index, std::span<const std::string_view> known,
                        Strays strays) {
  const auto& child = parent.node().children[index];
  const bool may_be_secret = strays == Strays::secrets && child.node->kind == Node::Kind::null;
  if (may_be_secret) {
    parent.standing_for(child, "?")
        .refuse("unknown key; put a space after each colon, and quote the password");
  } else if (child.key.find(':') != std::string::npos) {
    parent.at(index).refuse("unknown key; put a space after the colon");
  } else {
    parent.at(index).refuse("unknown key; " + suggestion(child.key, known));
  }
}

}  // namespace

bool refuse_if_repeated(const Place& parent, std::size_t index) {
  const int first_line = parent.node().children[index].repeats_line;
  if (first_line == 0) return false;
  parent.at(index).refuse(fmt::format("duplicate key, first on line {}; remove or rename one", first_line));
  return true;
}

bool read_keys(const Place& place, const std::vector<KeyOutline>& keys, Strays strays,
               const std::function<void(std::size_t, const Place&)>& read) {
  if (place.node().kind != Node::Kind::mapping) {
    return place.expect(Node::Kind::mapping,
                        fmt::format("a mapping with keys from {}", fmt::join(names_of_keys(keys), ", ")));
  }
  const auto mistakes_before = place.mistake_count();
  const auto& children = place.node().children;
  std::vector<std::string_view> misspelt;
  for (std::size_t i = 0; i < children.size(); ++i) {
    const auto& name = children[i].key;
    const auto known = std::ranges::find(keys, name, &KeyOutline::name);
    if (known != keys.end()) {
      if (!refuse_if_repeated(place, i)) read(static_cast<std::size_t>(known - keys.begin()), place.at(i));
    } else if (strays != Strays::extensions || !name.starts_with("x-")) {
      const auto names = names_of_keys(keys);
      refuse_unknown_key(place, i, names, strays);
      misspelt.push_back(nearest_word(name, names).value_or(""));
    }
  }
  for (const auto& each : keys) {
    if (!each.is_required || place.has(each.name) || std::ranges::count(misspelt, each.name) != 0) continue;
    place.at(each.name).refuse(
        fmt::format("missing; add it. {}", each.schema.at("description").as_string().c_str()));
  }
  return place.mistake_count() == mistakes_before;
}

void read_names(const Place& place, const std::function<void(const std::string&, const Place&)>& read) {
  constexpr std::size_t longest_name = 128;
  if (!place.expect(Node::Kind::mapping, "a mapping from names to their settings")) return;
  const auto& children = place.node().children;
  if (children.empty()) place.refuse("is empty; add an entry");
  for (std::size_t i = 0; i < children.size(); ++i) {
    const auto& name = children[i].key;
    // Names end up in metric labels and file names.
    if (!is_word(name, "_-.") || name.starts_with('.') || name.size() > longest_name) {
      place.at(i).refuse("not a usable name; use up to 128 letters, digits, _ - and . with no . first");
    } else if (!refuse_if_repeated(place, i)) {
      read(name, place.at(i));
    }
  }
}

std::optional<bool> parse_flag(std::string_view text) {
  const auto word = lower_case(trimmed(text));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

json::object mapping_schema(const std::vector<KeyOutline>& keys, Strays strays) {
  json::object properties;
  json::array required;
  for (const auto& each : keys) {
    properties[each.name] = each.schema;
    if (each.is_required) required.emplace_back(each.name);
  }
  json::object schema{{"type", "object"}, {"additionalProperties", false}};
  if (!required.empty()) schema["required"] = std::move(required);
  if (strays == Strays::extensions) schema["patternProperties"] = json::object{{"^x-", true}};
  schema["properties"] = std::move(properties);
  return schema;
}

json::object either_schema(json::object first, json::object second) {
  json::object schema;
  schema["anyOf"] = json::array{std::move(first), std::move(second)};
  return schema;
}

json::object names_schema(json::object entry) {
  return {{"type", "object"}, {"minProperties", 1}, {"additionalProperties", std::move(entry)}};
}

}  // namespace sluice::config
