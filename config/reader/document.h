// A YAML file as a plain tree with line numbers. Aliases and `<<` are resolved, and the tree is known to
// be finite and small enough to walk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace sluice::config {

struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, mapping };
  struct Child {
    std::string key;  // empty in a list
    int line = 0;
    std::shared_ptr<const Node> node;
    int repeats_line = 0;  // where this mapping had the same key before, if it did
  };

  Kind kind = Kind::null;
  std::string text;
  std::vector<Child> children;
  std::size_t expanded_size = 0;  // roughly the bytes needed to write it out with no aliases
};

// Throws Error. `path` names the text in it.
std::shared_ptr<const Node> parse_document(const std::string& text, const std::string& path);

}  // namespace sluice::config
