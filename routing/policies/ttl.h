// A route's `ttl` as a rule for one write, be it a client's or the proxy's own fill.
#pragma once

#include "config/table.h"
#include "routing/core/dialect.h"
#include "routing/core/loop.h"

namespace sluice::routing {

// Changes nothing on a route with no `ttl`.
inline ExpiryRule draw_expiry_rule(const config::Route& route, Loop& loop) {
  if (!route.ttl) return {.unix_time = loop.unix_time()};
  return {.fallback = route.ttl->fallback,
          .max = route.ttl->max,
          .scale = 1 - route.ttl->jitter * loop.random_fraction(),
          .unix_time = loop.unix_time()};
}

}  // namespace sluice::routing
