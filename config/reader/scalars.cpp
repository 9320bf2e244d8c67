#include "config/reader/scalars.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "config/load.h"
#include "config/text.h"
#include "config/values.h"

namespace sluice::config {
namespace {

json::object or_variable(json::object schema) {
  json::object reference;
  reference["$ref"] = "#/definitions/variable";
  return either_schema(std::move(schema), std::move(reference));
}

json::object pattern_schema(json::value types, std::string_view pattern) {
  return or_variable({{"type", std::move(types)}, {"pattern", pattern}});
}

template <class T>
json::value as_it_is(const T& value) {
  return json::value(value);
}

// `parse` gives nothing for text that is not `what`, and `fix` then says what to write.
template <class T>
Type<T> scalar(std::string_view what, std::string fix, json::object schema,
               std::function<std::optional<T>(std::string_view)> parse,
               std::function<json::value(const T&)> show = as_it_is<T>) {
  return {[what, fix = std::move(fix), parse = std::move(parse)](const Place& place, T& value) {
            const auto text = place.text(fix);
            if (!text) return;
            if (auto parsed = parse(trimmed(*text))) {
              value = std::move(*parsed);
            } else {
              place.refuse_value(fmt::format("is not {}; write {}", what, fix));
            }
          },
          std::move(show), std::move(schema)};
}

template <class T>
std::optional<T> within(std::optional<T> value, T least, T most) {
  return value && *value >= least && *value <= most ? value : std::nullopt;
}

template <class T>
std::optional<T> parse_integer(std::string_view text, int base) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

// Text that is not empty, and is then replaced by what `convert` makes of it.
Type<std::string> converted_text(std::string (*convert)(const Place&, const std::string&)) {
  auto type = any_text();
  type.read = [convert](const Place& place, std::string& value) {
    const auto text = place.text("a value");
    if (!text) return;
    if (text->empty()) return place.refuse("is empty; give it a value");
    value = convert(place, *text);
  };
  return type;
}

std::optional<std::string> read_watched(const Place& place, const std::string& name) {
  const auto path = place.resolve(name);
  if (const auto& announce = place.reading().before_reading) announce(path);
  try {
    return read_file(path);
  } catch (const Error& error) {
    // The name is not shown: it may be a key or a password, pasted in place of its file's name.
    const std::string_view message = error.what();
    place.refuse(fmt::format("{}; name a readable file, from the table's directory or from /",
                             message.substr(printable(path).size() + 2)));
    return std::nullopt;
  }
}

}  // namespace

json::object variable_schema() { return {{"type", "string"}, {"pattern", R"(\$\{\w+(:-.*)?\})"}}; }

json::object flag_schema() {
  json::object schema;
  schema["type"] = "boolean";
  return or_variable(std::move(schema));
}

Type<bool> flag() { return scalar<bool>("true or false", "true or false", flag_schema(), parse_flag); }

Type<std::int64_t> wide_integer(std::int64_t least, std::int64_t most) {
  return scalar<std::int64_t>(
      "a usable number", fmt::format("a whole number from {} to {}", least, most),
      or_variable({{"type", "integer"}, {"minimum", least}, {"maximum", most}}),
      [=](std::string_view text) { return within(parse_integer<std::int64_t>(text, 10), least, most); });
}

Type<double> number(double least, double most) {
  return scalar<double>(
      "a usable number", fmt::format("a number from {} to {}", least, most),
      or_variable({{"type", "number"}, {"minimum", least}, {"maximum", most}}),
      [=](std::string_view text) { return within(parse_number(text), least, most); },
      [](const double& value) { return json::value(fmt::to_string(value)); });
}

Type<double> percentage(double whole) {
  const bool needs_sign = whole != 100;
  return scalar<double>(
      "a percentage", "0% to 100%, such as 10%",
      pattern_schema(needs_sign ? json::value("string") : json::array{"string", "number"}, "^[0-9.]+ ?%$"),
      [=](std::string_view text) -> std::optional<double> {
        if (text.ends_with('%')) {
          text = trimmed(text.substr(0, text.size() - 1));
        } else if (needs_sign && text != "0") {
          return std::nullopt;
        }
        const auto percent = within(parse_number(text), 0.0, 100.0);
        return percent ? std::optional(*percent / (100 / whole)) : std::nullopt;
      },
      [=](const double& value) { return json::value(fmt::format("{:g}%", value * 100 / whole)); });
}

Type<Duration> duration(Duration least) {
  constexpr Duration longest = 24h * 3650;
  return scalar<Duration>(
      "a usable duration",
      fmt::format("a number and a unit (ms, s, m, h or d), such as 30s, from {} to {}",
                  format_duration(least), format_duration(longest)),
      pattern_schema(least == 0s ? json::array{"string", "integer"} : json::value("string"),
                     "^(0|([0-9.]+ ?(ms|s|m|h|d) ?)+)$"),
      [=](std::string_view text) { return within(parse_duration(text), least, longest); },
      [](const Duration& value) { return json::value(format_duration(value)); });
}

Type<std::size_t> byte_size(std::size_t least) {
  return scalar<std::size_t>(
      "a usable size",
      fmt::format("a number and a unit (B, KiB, MiB or GiB), such as 64MiB, of at least {}",
                  format_size(least)),
      pattern_schema(json::array{"string", "integer"}, "^[0-9.]+ ?([KkMmGg]([Ii][Bb]?|[Bb])|[Bb])?$"),
      [=](std::string_view text) { return within(parse_size(text), least, SIZE_MAX); },
      [](const std::size_t& value) { return json::value(format_size(value)); });
}

Type<std::uint32_t> file_mode() {
  return scalar<std::uint32_t>(
      "a file mode", "three octal digits, such as \"0660\"",
      pattern_schema(json::array{"string", "integer"}, "^(0o?)?[0-7]{3}$"),
      [](std::string_view text) {
        if (text.starts_with("0o")) text.remove_prefix(2);
        return within(parse_integer<std::uint32_t>(text, 8), 0U, 0777U);
      },
      [](const std::uint32_t& value) { return json::value(fmt::format("{:04o}", value)); });
}

Type<Address> address() {
  return scalar<Address>(
      "an address",
      "HOST:PORT or \"[IPV6]:PORT\" with a port from 1 to 65535, or unix:PATH of up to 107 bytes",
      pattern_schema("string", "^(unix:.+|.+:[0-9]{1,5})$"), parse_address,
      [](const Address& value) { return json::value(value.text()); });
}

Type<std::string> any_text() {
  json::object schema;
  schema["type"] = json::array{"string", "number"};
  return {[](const Place& place, std::string& value) { value = place.text("a value").value_or(value); },
          as_it_is<std::string>, std::move(schema)};
}

Type<std::string> some_text() {
  return converted_text([](const Place& /*place*/, const std::string& text) { return text; });
}

Type<std::string> host_name() {
  return scalar<std::string>("a host name", "a name with no port, such as cache.example.com",
                             any_text().schema, [](std::string_view text) {
                               // To OpenSSL, a leading dot would stand for every name under the rest.
                               const bool is_name = is_word(text, "-_.") && !text.starts_with('.');
                               return is_name ? std::optional<std::string>(text) : std::nullopt;
                             });
}

Type<std::string> command_name() {
  return scalar<std::string>("a command's name", "one word, such as CONFIG", any_text().schema,
                             [](std::string_view text) {
                               return is_word(text, "-_.") ? std::optional(upper_case(text)) : std::nullopt;
                             });
}

Type<std::string> directory() {
  return converted_text([](const Place& place, const std::string& name) {
    if (name.starts_with("~/"))
      place.refuse("only a shell knows what ~ means; write ${HOME} or the whole path");
    return place.resolve(name);
  });
}

Type<std::string> watched_file() {
  return converted_text([](const Place& place, const std::string& name) {
    return read_watched(place, name) ? place.resolve(name) : "";
  });
}

Type<std::string> watched_file_content() {
  return converted_text([](const Place& place, const std::string& name) -> std::string {
    auto content = read_watched(place, name);
    if (!content) return "";
    // Editors add these, and nobody means them.
    content = std::string(without_byte_order_mark(*content));
    content->erase(content->find_last_not_of("\r\n") + 1);
    if (content->empty() || content->find_first_of(std::string_view("\n\0", 2)) != std::string::npos) {
      place.refuse("the file does not hold one line of UTF-8; put only the password in it");
    }
    return *content;
  });
}

Type<std::int64_t> word_index(const std::vector<std::string_view>& words) {
  json::object schema;
  schema["enum"] = json::array(words.begin(), words.end());
  return {
      [words, expected = fmt::format("one of {}", fmt::join(words, ", "))](const Place& place,
                                                                           std::int64_t& index) {
        const auto text = place.text(expected);
        if (!text) return;
        const auto found = std::ranges::find(words, lower_case(trimmed(*text)));
        if (found == words.end())
          return place.refuse_value("is not a choice here; " + suggestion(*text, words));
        index = found - words.begin();
      },
      [words](const std::int64_t& index) { return json::value(words.at(static_cast<std::size_t>(index))); },
      or_variable(std::move(schema))};
}

}  // namespace sluice::config
