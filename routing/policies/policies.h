// Every policy's maker. Each returns null for a route that has no use for the policy.
#pragma once

#include <memory>

#include "routing/core/policy.h"

namespace sluice::routing {

std::unique_ptr<Policy> make_coalesce(const Site& site);
std::unique_ptr<Policy> make_copy_watch(const Site& site);
std::unique_ptr<Policy> make_delete_again(const Site& site);
std::unique_ptr<Policy> make_failover(const Site& site);
std::unique_ptr<Policy> make_handover(const Site& site);
std::unique_ptr<Policy> make_hot_keys(const Site& site);
std::unique_ptr<Policy> make_load_watch(const Site& site);
std::unique_ptr<Policy> make_near_cache(const Site& site);
std::unique_ptr<Policy> make_origin(const Site& site);
std::unique_ptr<Policy> make_rate_limit(const Site& site);
std::unique_ptr<Policy> make_read_sharing(const Site& site);
std::unique_ptr<Policy> make_replicas(const Site& site);
std::unique_ptr<Policy> make_shadow(const Site& site);
std::unique_ptr<Policy> make_ttl(const Site& site);
std::unique_ptr<Policy> make_warm_up(const Site& site);
std::unique_ptr<Policy> make_write_watch(const Site& site);

}  // namespace sluice::routing
