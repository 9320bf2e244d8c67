#include "config/route_pools.h"

#include <algorithm>
#include <utility>

namespace sluice::config {
namespace {

std::vector<std::string_view> reading_order(const Route& route) {
  std::vector<std::string_view> names{route.pool};
  if (route.replicas) names.insert(names.end(), route.replicas->pools.begin(), route.replicas->pools.end());
  return names;
}

}  // namespace

std::vector<std::string_view> pools_of(const Route& route) {
  std::vector<std::string_view> names = pools_with_values(route);
  if (route.failover && !route.failover->gutter.empty()) names.emplace_back(route.failover->gutter);
  if (route.shadow) names.emplace_back(route.shadow->pool);
  return names;
}

std::vector<std::string_view> pools_with_values(const Route& route) {
  std::vector<std::string_view> names = reading_order(route);
  if (route.warm_up) names.emplace_back(route.warm_up->from);
  return names;
}

std::vector<std::string_view> update_order(const Route& route) {
  std::vector<std::string_view> names = reading_order(route);
  const std::string_view home = route.replicas ? route.replicas->home : std::string_view();
  std::ranges::sort(names, {}, [home](std::string_view name) { return std::pair(name != home, name); });
  return names;
}

}  // namespace sluice::config
