// Longest-prefix look-up, in time that depends on the key and not on the number of prefixes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace sluice::routing {

class PrefixMatcher {
 public:
  static constexpr std::size_t no_match = static_cast<std::size_t>(-1);

  explicit PrefixMatcher(std::span<const std::string> prefixes);

  // The index of the longest prefix of `key`, or `no_match`. The empty prefix matches every key.
  [[nodiscard]] std::size_t match(std::string_view key) const;
};

}  // namespace sluice::routing
