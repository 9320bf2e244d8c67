#include "routing/algorithms/prefix_matcher.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace sluice::routing {

PrefixMatcher::PrefixMatcher(std::span<const std::string> prefixes) : nodes_(1) {
  std::vector<std::size_t> order(prefixes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t left, std::size_t right) {
    return std::tie(prefixes[left], left) < std::tie(prefixes[right], right);
  });

  // For each node, the sorted prefixes below it, which agree on their first `depth` bytes.
  struct Subtree {
    std::span<const std::size_t> members;
    std::size_t depth;
  };
  std::vector<Subtree> subtrees{{order, 0}};
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    auto members = subtrees[node].members;
    const auto depth = subtrees[node].depth;
    for (; !members.empty() && prefixes[members.front()].size() == depth; members = members.subspan(1)) {
      nodes_[node].prefix = std::min(nodes_[node].prefix, members.front());
    }
    nodes_[node].first_child = nodes_.size();
    while (!members.empty()) {
      const auto first = std::string_view(prefixes[members.front()]).substr(depth);
      const auto end = std::ranges::partition_point(
          members, [&](std::size_t i) { return prefixes[i][depth] == first[0]; });
      const std::span branch(members.begin(), end);
      const auto last = std::string_view(prefixes[branch.back()]).substr(depth);
      const std::string edge(first.begin(), std::ranges::mismatch(first, last).in1);
      nodes_[node].child_bytes += edge.front();
      nodes_.push_back({.edge = edge});
      subtrees.push_back({branch, depth + edge.size()});
      members = members.subspan(branch.size());
    }
  }
}

std::size_t PrefixMatcher::descend(std::string_view key) const {
  const Node* node = nodes_.data();
  std::size_t longest = node->prefix;
  while (!key.empty()) {
    const auto child = node->child_bytes.find(key.front());
    if (child == std::string::npos) break;
    node = &nodes_[node->first_child + child];
    if (!key.starts_with(node->edge)) break;
    key.remove_prefix(node->edge.size());
    if (node->prefix != no_match) longest = node->prefix;
  }
  return longest;
}

}  // namespace sluice::routing
