// The rules that span pools, listeners and routes. Each takes a table whose parts are right in themselves.
#pragma once

#include <set>
#include <string>

#include "config/reader/place.h"
#include "config/table.h"

namespace sluice::config {

// Where a route was written. Slow, so for mistakes only.
inline Place place_of(const Place& root, const Listener& listener, const Route& route) {
  const auto index = static_cast<std::size_t>(&route - listener.routes.data());
  return root.at("listeners").at(listener.name).at("routes").at(index);
}

// Whatever leads to a pool's servers, as far as the table shows.
std::set<std::string> sources_of(const Pool& pool);

// Each pool that a route names exists and suits the route's policies, and those suit each other.
void check_routes(const Place& root, const Table& table);
// Routes that reach the same keys of a pool agree on where else those keys live.
void check_overlaps(const Place& root, const Table& table);
// No two listeners share an address, and none is a server of the table's own pools.
void check_addresses(const Place& root, const Table& table);

}  // namespace sluice::config
