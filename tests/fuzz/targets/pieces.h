// Cuts an input as a network might. The offsets follow from the input, so a finding replays exactly.
#pragma once

#include <functional>
#include <random>
#include <string_view>
#include <vector>

namespace sluice::fuzz {

using Pieces = std::vector<std::string_view>;

inline Pieces cut(std::string_view input, std::string_view seed) {
  std::minstd_rand random(std::hash<std::string_view>()(seed) + input.size());
  const std::size_t longest = 2 + input.size() / (1 + random() % 32);
  Pieces pieces;
  for (; !input.empty(); input.remove_prefix(pieces.back().size())) {
    pieces.push_back(input.substr(0, 1 + random() % longest));
  }
  return pieces;
}

inline Pieces cut(std::string_view input) { return cut(input, input); }

}  // namespace sluice::fuzz
