// Memcached's text protocol as plain strings, for the model server and the scripted client.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "tests/simulation/rig/model_server.h"

namespace sluice::simulation {

inline std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words;
  while (!line.empty()) {
    const std::size_t end = std::min(line.find(' '), line.size());
    if (end != 0) words.emplace_back(line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return words;
}

// Which word of a command or a reply gives the size of the value that follows; zero when none does.
inline std::size_t size_word(std::string_view first) {
  if (first == "VA") return 1;
  if (first == "ms") return 2;
  if (first == "VALUE") return 3;
  const bool stores = first == "set" || first == "add" || first == "replace" || first == "append" ||
                      first == "prepend" || first == "cas";
  return stores ? 4 : 0;
}

// Takes one line off `input` as words, with its value as the last. Empty while either is incomplete.
inline std::vector<std::string> take_memcached_message(std::string_view& input) {
  std::size_t end = input.find("\r\n");
  if (end == std::string_view::npos) return {};
  auto words = split_words(input.substr(0, end));
  end += 2;
  if (const std::size_t index = size_word(words.at(0)); index != 0) {
    const auto size = static_cast<std::size_t>(number_in(words.at(index)));
    if (input.size() < end + size + 2) return {};
    words.emplace_back(input.substr(end, size));
    end += size + 2;
  }
  input.remove_prefix(end);
  return words;
}

}  // namespace sluice::simulation
