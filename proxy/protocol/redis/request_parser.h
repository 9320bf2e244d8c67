// Takes one command at a time off a client's input. It accepts nothing that a server would frame otherwise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/pipeline/input.h"

namespace sluice::redis {

class RequestParser {
 public:
  enum class Status : std::uint8_t {
    incomplete,
    command,    // `bytes` is the command in RESP, even if it came inline, and `words` point into it
    nothing,    // a blank line or an empty array
    too_large,  // it has been skipped
    malformed,  // `bytes` is the error; a server would now close the connection
  };

  // A command with more is too large, however few its bytes.
  std::uint32_t most_words = 1 << 20;

  Status parse(pipeline::Input& input, std::size_t limit, Bytes& bytes, std::vector<std::string_view>& words);

 private:
  Status scan_words(pipeline::Input& input, std::size_t limit, Bytes& error,
                    std::vector<std::string_view>* words);
  Status parse_inline(pipeline::Input& input, std::size_t limit, Bytes& bytes,
                      std::vector<std::string_view>& words);

  // Of a command that has only partly arrived.
  std::size_t scanned_ = 0;
  std::size_t bytes_to_skip_ = 0;
  std::uint32_t words_left_ = 0;
  bool skipping_ = false;
};

}  // namespace sluice::redis
