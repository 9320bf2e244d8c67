// Finds a key's route among a listener's, as the running proxy would.
#pragma once

#include <string>
#include <vector>

#include "config/table.h"
#include "routing/algorithms/prefix_matcher.h"

namespace sluice::cli {

class RouteFinder {
 public:
  explicit RouteFinder(const config::Listener& listener) : listener_(listener), matcher_(prefixes()) {}

  // Null when no route takes the key.
  [[nodiscard]] const config::Route* find(std::string_view key) const {
    const auto index = matcher_.match(key);
    return index == routing::PrefixMatcher::no_match ? nullptr : &listener_.routes[index];
  }

 private:
  [[nodiscard]] std::vector<std::string> prefixes() const {
    std::vector<std::string> all;
    all.reserve(listener_.routes.size());
    for (const auto& route : listener_.routes) all.push_back(route.prefix);
    return all;
  }

  const config::Listener& listener_;
  routing::PrefixMatcher matcher_;
};

}  // namespace sluice::cli
