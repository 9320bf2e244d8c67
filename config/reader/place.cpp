#include "config/reader/place.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "config/load.h"
#include "config/text.h"

namespace sluice::config {

void Reading::throw_mistakes() const {
  if (!mistakes.empty()) throw Error(fmt::to_string(fmt::join(mistakes, "\n")));
}

bool Place::has(std::string_view key) const {
  return std::ranges::find(node_->children, key, &Node::Child::key) != node_->children.end();
}

Place Place::at(std::string_view key) const {
  static const auto absent = std::make_shared<const Node>();
  const auto found = std::ranges::find(node_->children, key, &Node::Child::key);
  if (found == node_->children.end()) return standing_for({.line = line_, .node = absent}, key);
  return standing_for(*found, key);
}

Place Place::at(std::size_t index) const {
  const auto& child = node_->children.at(index);
  if (node_->kind == Node::Kind::mapping) {
    // What follows a colon or a space in a key is a value that was run into it, perhaps a password.
    constexpr std::size_t longest_shown = 128;
    return standing_for(child,
                        child.key.substr(0, std::min(child.key.find_first_of(": =", 1), longest_shown)));
  }
  auto place = standing_for(child, "");
  place.key_path_ = fmt::format("{}[{}]", key_path_, index);
  return place;
}

Place Place::standing_for(const Node::Child& child, std::string_view name) const {
  Place place(*reading_, *child.node);
  place.line_ = child.line;
  place.key_path_ = key_path_.empty() ? std::string(name) : key_path_ + '.' + std::string(name);
  return place;
}

Place Place::holding(const Node& node) const {
  auto place = *this;
  place.node_ = &node;
  return place;
}

bool Place::expect(Node::Kind kind, std::string_view expected) const {
  if (node_->kind == kind) return true;
  std::string_view found = "a single value";
  if (node_->kind == Node::Kind::null) found = "nothing";
  if (node_->kind == Node::Kind::list) found = "a list";
  if (node_->kind == Node::Kind::mapping) found = "a mapping";
  const bool needs_quotes = kind == Node::Kind::scalar && node_->kind != Node::Kind::null;
  refuse(fmt::format("found {}; write {}{}", found, expected,
                     needs_quotes ? ", and quote it if it holds brackets, braces or a colon" : ""));
  return false;
}

std::optional<std::string> Place::text(std::string_view expected) const {
  if (!expect(Node::Kind::scalar, expected)) return std::nullopt;
  return expand(node_->text);
}

std::optional<std::string> Place::expand(std::string_view rest) const {
  std::string result;
  for (auto start = rest.find("${"); start != std::string_view::npos; start = rest.find("${")) {
    const bool is_escaped = start > 0 && rest[start - 1] == '$';
    result += rest.substr(0, start);
    rest.remove_prefix(start + 2);
    if (is_escaped) {
      result += '{';
      continue;
    }
    const auto end = rest.find('}');
    const auto reference = rest.substr(0, end);
    const auto separator = reference.find(":-");
    const std::string name(reference.substr(0, separator));
    if (end == std::string_view::npos || !is_word(name, "_")) {
      refuse("a ${ does not start ${NAME} or ${NAME:-default}; write $${ for the characters themselves");
      return std::nullopt;
    }
    if (reference.find("${") != std::string_view::npos) {
      refuse("a default cannot hold another ${NAME}; write the default's text, or use one variable");
      return std::nullopt;
    }
    const char* value = reading_->environment(name.c_str());
    if (separator != std::string_view::npos && (value == nullptr || *value == '\0')) {
      result += reference.substr(separator + 2);
    } else if (value != nullptr) {
      result += value;
    } else {
      refuse(
          fmt::format("the environment variable {0} is not set; set it, or write ${{{0}:-default}}", name));
      return std::nullopt;
    }
    rest.remove_prefix(end + 1);
  }
  return result += rest;
}

std::string Place::resolve(const std::string& name) const {
  return std::filesystem::path(reading_->path).parent_path() / name;
}

void Place::refuse(std::string_view mistake) const {
  constexpr std::size_t most_mistakes = 50;
  reading_->mistakes.push_back(printable(fmt::format("{}:{}: {}{}{}", reading_->path, line_, key_path_,
                                                     key_path_.empty() ? "" : ": ", mistake)));
  if (mistake_count() < most_mistakes) return;
  reading_->mistakes.push_back(printable(reading_->path) + ": too many mistakes; the rest was not checked");
  reading_->throw_mistakes();
}

void Place::refuse_value(std::string_view mistake) const {
  constexpr std::size_t longest_shown = 80;
  const auto& written = node_->text;
  // A URL or a connection string can carry a password.
  const bool is_safe = written.size() <= longest_shown && written.find_first_of("@=?") == std::string::npos;
  refuse(is_safe ? fmt::format("\"{}\" {}", written, mistake) : fmt::format("the value {}", mistake));
}

}  // namespace sluice::config
