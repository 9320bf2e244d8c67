// Lets a test write a Redis command as one line of words.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/protocol/redis/command_table.h"

namespace sluice::redis {

inline std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    pieces.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), pieces.back().size() + 1));
  }
  return pieces;
}

inline const Command& command_named(std::string_view name) {
  const Command* command = find_command(name);
  if (command == nullptr) throw std::out_of_range("the table lacks " + std::string(name));
  return *command;
}

// The keys, each followed by a space, or "malformed".
inline std::string keys_in(const Command& command, std::string_view line) {
  const auto words = split_at(line, ' ');
  std::vector<std::uint32_t> positions;
  if (!key_positions(command, words, positions)) return positions.empty() ? "malformed" : "left keys behind";
  std::string keys;
  for (const std::uint32_t position : positions) keys.append(words.at(position)).append(" ");
  return keys;
}

inline std::string keys_in(std::string_view line) {
  return keys_in(command_named(line.substr(0, line.find(' '))), line);
}

}  // namespace sluice::redis
