// Longest-prefix look-up, in time that depends on the key and not on the number of prefixes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::routing {

class PrefixMatcher {
 public:
  static constexpr std::size_t no_match = static_cast<std::size_t>(-1);

  explicit PrefixMatcher(std::span<const std::string> prefixes);

  // The index of the longest prefix of `key`, or `no_match`. The empty prefix matches every key.
  [[nodiscard]] std::size_t match(std::string_view key) const {
    return nodes_.size() == 1 ? nodes_.front().prefix : descend(key);
  }

 private:
  // A radix tree, root first, with each node's children side by side.
  struct Node {
    std::string edge;         // the bytes from the parent to here
    std::string child_bytes;  // the first byte of each child's edge
    std::size_t first_child = 0;
    std::size_t prefix = no_match;
  };

  [[nodiscard]] std::size_t descend(std::string_view key) const;

  std::vector<Node> nodes_;
};

}  // namespace sluice::routing
