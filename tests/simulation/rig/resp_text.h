// RESP as plain strings, for the model server and the scripted client.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/protocol/redis/reply_framer.h"

namespace sluice::simulation {

inline std::string resp_bulk(std::string_view text) {
  return '$' + std::to_string(text.size()) + "\r\n" + std::string(text) + "\r\n";
}

inline std::string resp_head(char type, std::integral auto number) {
  return type + std::to_string(number) + "\r\n";
}

inline std::string resp_words(const std::vector<std::string>& words) {
  std::string text = resp_head('*', words.size());
  for (const auto& word : words) text += resp_bulk(word);
  return text;
}

// The size of the first `count` values; zero while they are incomplete.
inline std::size_t resp_size(std::string_view input, std::uint32_t count) {
  redis::ReplyFramer framer;
  framer.start(count);
  return framer.scan(input) == redis::ReplyFramer::Status::complete ? framer.scanned() : 0;
}

}  // namespace sluice::simulation
