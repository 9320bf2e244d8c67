// Many Redis releases send a Lua error with its line ends left in (CVE-2025-67733), so that one reply reads
// as several and the next requests get the rest. Each request that runs Lua is therefore followed by an
// ECHO that no script can guess, and the connection is in step only if that comes back where it should.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>

#include "proxy/pipeline/input.h"
#include "proxy/pipeline/output.h"

namespace sluice::redis {

// Of one connection.
class ScriptMarkers {
 public:
  enum class Status : std::uint8_t { taken, incomplete, missing };

  void write_next(pipeline::Output& output);
  // The oldest unanswered marker should be at the front of the input.
  Status take_next(pipeline::Input& input);

  // As a bulk string, which is both ECHO's argument and its reply.
  static fmt::memory_buffer spell(std::uint32_t number);
  // A reply that holds a marker has run on into those of later requests.
  static bool appears_in(std::string_view reply);

 private:
  std::uint32_t written_ = 0;
  std::uint32_t taken_ = 0;
};

}  // namespace sluice::redis
