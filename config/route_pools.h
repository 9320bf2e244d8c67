// The pools that a route uses, and what kind of pool each is.
#pragma once

#include <string_view>
#include <vector>

#include "config/table.h"

namespace sluice::config {

// The route's own pool, then every other that may hold its keys.
std::vector<std::string_view> pools_of(const Route& route);
// Of those, the ones whose values are served for as long as they last: no gutter and no shadow.
std::vector<std::string_view> pools_with_values(const Route& route);
// The own pool and its replicas as updates try them: `home`, then by name. Proxies that read the pools in
// different orders get the same list.
std::vector<std::string_view> update_order(const Route& route);

// A Cluster or Sentinel pool moves its own data, and replaces a server that fails.
inline bool fails_over_itself(const Pool& pool) { return !pool.cluster.empty() || pool.sentinel; }

}  // namespace sluice::config
