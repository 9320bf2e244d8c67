#include "proxy/protocol/redis/script_markers.h"

#include <random>
#include <string>

namespace sluice::redis {
namespace {

// Not the loop's randomness, which clients can sample.
const std::string& marker_secret() {
  static const std::string secret = [] {
    std::random_device source;
    return fmt::format("sluice:{:08x}{:08x}", source(), source());
  }();
  return secret;
}

}  // namespace

fmt::memory_buffer ScriptMarkers::spell(std::uint32_t number) {
  constexpr std::size_t digits = 8;
  fmt::memory_buffer bulk;
  fmt::format_to(fmt::appender(bulk), "${}\r\n{}{:08x}\r\n", marker_secret().size() + digits, marker_secret(),
                 number);
  return bulk;
}

void ScriptMarkers::write_next(pipeline::Output& output) {
  const fmt::memory_buffer marker = spell(written_++);
  output.append("*2\r\n$4\r\nECHO\r\n");
  output.append(std::string_view(marker.data(), marker.size()));
}

ScriptMarkers::Status ScriptMarkers::take_next(pipeline::Input& input) {
  const fmt::memory_buffer marker = spell(taken_);
  const std::string_view arrived = input.view().substr(0, marker.size());
  if (!std::string_view(marker.data(), marker.size()).starts_with(arrived)) return Status::missing;
  if (arrived.size() < marker.size()) return Status::incomplete;
  input.drop(marker.size());
  ++taken_;
  return Status::taken;
}

bool ScriptMarkers::appears_in(std::string_view reply) {
  return reply.find(marker_secret()) != std::string_view::npos;
}

}  // namespace sluice::redis
