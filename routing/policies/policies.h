// Every policy's maker. Each returns null for a route that has no use for the policy.
#pragma once

#include <memory>

#include "routing/core/policy.h"

namespace sluice::routing {

std::unique_ptr<Policy> make_failover(const Site& site);

}  // namespace sluice::routing
