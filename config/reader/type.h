// One description of a value serves the loader, its suggestions, `diff` and the JSON Schema. This file has
// the types that hold other types; scalars.h has the rest.
#pragma once

#include <boost/json/value.hpp>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/reader/place.h"

namespace sluice::config {

namespace json = boost::json;

template <class T>
struct Type {
  // Leaves the value alone, or partly read, when it refuses something.
  std::function<void(const Place&, T&)> read;
  std::function<json::value(const T&)> show;
  json::object schema;
};

struct KeyOutline {
  std::string_view name;
  json::object schema;
  bool is_required = false;
};

// A key of a mapping that is read into `Owner`.
template <class Owner>
struct Key {
  KeyOutline outline;
  std::function<void(const Place&, Owner&)> read;
  std::function<json::value(const Owner&)> show;

  Key required() && {
    outline.is_required = true;
    return std::move(*this);
  }
};

// What an unknown key in a mapping may be.
enum class Strays : std::uint8_t {
  mistakes,
  secrets,     // perhaps a piece of a password, so never shown
  extensions,  // allowed when it starts with "x-", to hold anchors
};

// Refuses the entry at `index` if its mapping had the same key before.
bool refuse_if_repeated(const Place& parent, std::size_t index);
// Calls `read` with the index in `keys` of each key at `place`. False if anything was refused.
bool read_keys(const Place& place, const std::vector<KeyOutline>& keys, Strays strays,
               const std::function<void(std::size_t, const Place&)>& read);
// Calls `read` with each entry of a mapping whose keys are names that the operator chose.
void read_names(const Place& place, const std::function<void(const std::string&, const Place&)>& read);
// The value of a scalar such as `true` or `off`.
std::optional<bool> parse_flag(std::string_view text);

json::object mapping_schema(const std::vector<KeyOutline>& keys, Strays strays);
json::object either_schema(json::object first, json::object second);
json::object flag_schema();
json::object names_schema(json::object entry);

// A key whose value fills in the owner itself.
template <class Owner>
Key<Owner> key(std::string_view name, Type<Owner> type, std::string_view help) {
  type.schema["description"] = help;
  return {{name, std::move(type.schema)}, std::move(type.read), std::move(type.show)};
}

template <class Owner, class T>
Key<Owner> key(std::string_view name, T Owner::* member, Type<T> type, std::string_view help) {
  return key<Owner>(
      name,
      {[member, read = std::move(type.read)](const Place& place, Owner& owner) {
         read(place, owner.*member);
       },
       [member, show = std::move(type.show)](const Owner& owner) { return show(owner.*member); },
       std::move(type.schema)},
      help);
}

// `finish` fills in and checks what depends on several keys. It runs only if each of them was right.
template <class T>
Type<T> mapping(const std::vector<Key<T>>& keys, void (*finish)(const Place&, T&) = nullptr,
                Strays strays = Strays::mistakes) {
  std::vector<KeyOutline> outlines;
  outlines.reserve(keys.size());
  for (const auto& each : keys) outlines.push_back(each.outline);
  return {[=](const Place& place, T& value) {
            const auto read = [&](std::size_t index, const Place& child) { keys[index].read(child, value); };
            if (read_keys(place, outlines, strays, read) && finish != nullptr) finish(place, value);
          },
          [keys](const T& value) -> json::value {
            json::object shown;
            for (const auto& each : keys) shown[each.outline.name] = each.show(value);
            return shown;
          },
          mapping_schema(outlines, strays)};
}

template <class T>
Type<std::vector<T>> list_of(Type<T> item, std::size_t fewest = 1) {
  return {[fewest, read = std::move(item.read)](const Place& place, std::vector<T>& values) {
            if (!place.expect(Node::Kind::list, "a list, such as [a, b]")) return;
            values.resize(place.node().children.size());
            if (values.size() < fewest) place.refuse("the list is empty; add an entry");
            for (std::size_t i = 0; i < values.size(); ++i) read(place.at(i), values[i]);
          },
          [show = std::move(item.show)](const std::vector<T>& values) -> json::value {
            json::array shown;
            for (const auto& value : values) shown.push_back(show(value));
            return shown;
          },
          {{"type", "array"}, {"minItems", fewest}, {"items", std::move(item.schema)}}};
}

template <class T>
Type<std::optional<T>> maybe(Type<T> type) {
  return {[read = std::move(type.read)](const Place& place, std::optional<T>& value) {
            read(place, value.emplace());
          },
          [show = std::move(type.show)](const std::optional<T>& value) {
            return value ? show(*value) : json::value();
          },
          std::move(type.schema)};
}

// Settings that may also be `false`, to undo what `<<` brought in, or, if they are a mapping, `true` for its
// defaults.
template <class T>
Type<std::optional<T>> switchable(Type<T> settings) {
  const bool has_defaults = settings.schema.contains("properties");
  auto type = maybe(std::move(settings));
  type.schema = either_schema(std::move(type.schema), flag_schema());
  type.read = [has_defaults, read = std::move(type.read)](const Place& place, std::optional<T>& value) {
    if (place.node().kind != Node::Kind::scalar) return read(place, value);
    const auto text = place.text("");
    if (!text) return;
    const auto is_on = parse_flag(*text);
    if (!is_on) return read(place, value);
    static const Node no_keys{.kind = Node::Kind::mapping};
    if (*is_on) read(has_defaults ? place.holding(no_keys) : place, value);
  };
  return type;
}

}  // namespace sluice::config
