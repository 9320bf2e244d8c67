// The log. spdlog stays behind this header because it is slow to compile.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice::log {

enum class Level : std::uint8_t { debug, info, warn, error };

// Lines go to standard error, as text or as one JSON object each. `level` is one of spdlog's names.
void start(bool json, const std::string& level);
void write(Level level, std::string_view message);

// Bytes from a peer as harmless text: escaped, and cut short when long.
std::string printable(std::string_view bytes, std::size_t limit = 128);

template <class... Arguments>
void debug(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::debug, fmt::format(format, std::forward<Arguments>(arguments)...));
}
template <class... Arguments>
void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::info, fmt::format(format, std::forward<Arguments>(arguments)...));
}
template <class... Arguments>
void warn(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::warn, fmt::format(format, std::forward<Arguments>(arguments)...));
}
template <class... Arguments>
void error(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::error, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace sluice::log
