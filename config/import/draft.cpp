#include "config/import/draft.h"

#include <fmt/format.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <cctype>
#include <tuple>

#include "config/load.h"
#include "config/reader/type.h"
#include "config/state_warning.h"
#include "config/text.h"

namespace sluice::config {
namespace {

void emit_text(YAML::Emitter& out, std::string_view text) {
  const bool is_plain = is_word(text, "_-") && std::isalpha(static_cast<unsigned char>(text.front())) != 0 &&
                        !parse_flag(text) && lower_case(text) != "null";
  if (!is_plain) out << YAML::DoubleQuoted;
  out << std::string(text);
}

void emit_value(YAML::Emitter& out, const json::value& value, int depth) {
  constexpr int settings_depth = 3;  // the table, its pools or listeners, one of them, then its settings
  if (const auto* object = value.if_object()) {
    const bool is_flat =
        std::ranges::none_of(*object, [](const auto& entry) { return entry.value().is_structured(); });
    out << (is_flat && depth >= settings_depth ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const auto& entry : *object) {
      emit_text(out, entry.key());
      emit_value(out, entry.value(), depth + 1);
    }
    out << YAML::EndMap;
  } else if (const auto* array = value.if_array()) {
    out << YAML::BeginSeq;
    for (const auto& item : *array) emit_value(out, item, depth + 1);
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    emit_text(out, value.get_string());
  } else {
    out << (value.is_double() ? fmt::format("{:.10g}", value.get_double()) : json::serialize(value));
  }
}

}  // namespace

std::string literal(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("${")) result += '$';
    result += text[i];
  }
  return result;
}

std::string Draft::claim_name(std::string_view wanted) {
  constexpr std::size_t longest_stem = 100;
  std::string stem(wanted.substr(0, longest_stem));
  std::ranges::replace_if(stem, [](const char& letter) { return !is_word({&letter, 1}, "_-."); }, '-');
  stem.erase(0, stem.find_first_not_of("-."));
  stem.erase(stem.find_last_not_of('-') + 1);
  if (stem.empty()) stem = "unnamed";
  auto name = stem;
  for (auto number = names_.size(); !names_.insert(name).second; ++number)
    name = fmt::format("{}-{}", stem, number);
  return name;
}

void Draft::note(std::string_view where, std::string_view text) {
  auto line = printable(fmt::format("{}{}{}", where, where.empty() ? "" : ": ", text));
  if (noted_.insert(line).second) notes_.push_back(std::move(line));
}

std::string Draft::yaml() const {
  YAML::Emitter out;
  emit_value(out, json::object{{"pools", pools}, {"listeners", listeners}}, 0);
  return std::string(out.c_str()) + '\n';
}

Table Draft::table() const {
  return load_text(yaml(), "", [](const char* /*name*/) { return "to be set"; });
}

std::string Draft::refusal() const {
  try {
    std::ignore = table();
    return {};
  } catch (const Error& error) {
    // The first mistake, without its line in a text that nobody has seen.
    std::string_view mistake = error.what();
    mistake.remove_prefix(mistake.find(' ') + 1);
    return std::string(mistake.substr(0, mistake.find('\n')));
  }
}

Imported Draft::finish(const std::string& path) {
  if (const auto reason = listeners.empty() ? "nothing in it can be carried over" : refusal();
      !reason.empty()) {
    auto lines = notes_;
    lines.push_back(fmt::format("{}: cannot be imported: {}", printable(path), reason));
    throw Error(fmt::to_string(fmt::join(lines, "\n")));
  }
  if (const auto warning = state_warning(table())) note("", *warning);
  std::string comments;
  for (const auto& line : notes_) comments += fmt::format("# {}\n", line);
  return {comments + yaml(), notes_};
}

}  // namespace sluice::config
