// Lets a test write a Redis command as one line of words.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/protocol/redis/command_table.h"
#include "proxy/protocol/redis/resp.h"

namespace sluice::redis {

inline const Command& command_named(std::string_view name) {
  const Command* command = find_command(name);
  if (command == nullptr) throw std::out_of_range("the table lacks " + std::string(name));
  return *command;
}

// The keys, each followed by a space, or "malformed".
inline std::string keys_in(const Command& command, std::string_view line) {
  const auto words = pieces_of(line, ' ');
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
