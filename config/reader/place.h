// A place in the file being loaded: the value there, and the means to say what is wrong with it.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/reader/document.h"

namespace sluice::config {

// What one load needs and gathers besides the table.
struct Reading {
  std::string path;
  std::function<const char*(const char*)> environment;
  std::function<void(const std::string& file)> before_reading;  // may be empty
  std::vector<std::string> mistakes;

  void throw_mistakes() const;
};

class Place {
 public:
  Place(Reading& reading, const Node& root) : reading_(&reading), node_(&root) {}

  [[nodiscard]] const Node& node() const { return *node_; }
  [[nodiscard]] Reading& reading() const { return *reading_; }

  // These take time in proportion to the mapping. A key that is absent has its parent's line.
  [[nodiscard]] bool has(std::string_view key) const;
  [[nodiscard]] Place at(std::string_view key) const;
  // The child at that position, in a list or a mapping.
  [[nodiscard]] Place at(std::size_t index) const;
  // The same place under another name, for a key that must not be shown.
  [[nodiscard]] Place standing_for(const Node::Child& child, std::string_view name) const;

  // The same place with another value, which must outlive it.
  [[nodiscard]] Place holding(const Node& node) const;

  // The scalar here with `${NAME}` expanded. Anything else is refused, saying what was `expected`.
  [[nodiscard]] std::optional<std::string> text(std::string_view expected) const;
  // Whether the node is of that kind; if not, it is refused.
  [[nodiscard]] bool expect(Node::Kind kind, std::string_view expected) const;
  // `name` taken from the table's directory.
  [[nodiscard]] std::string resolve(const std::string& name) const;

  // Records a mistake, as "problem; fix". Throws when there are too many to be worth going on.
  void refuse(std::string_view mistake) const;
  // The same, led by the value as written, unless that could be a secret.
  void refuse_value(std::string_view mistake) const;
  [[nodiscard]] std::size_t mistake_count() const { return reading_->mistakes.size(); }

 private:
  [[nodiscard]] std::optional<std::string> expand(std::string_view rest) const;

  Reading* reading_;
  const Node* node_;
  std::string key_path_;
  int line_ = 1;
};

}  // namespace sluice::config
