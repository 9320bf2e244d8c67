#include "routing/policies/policies.h"

#include <array>

namespace sluice::routing {

std::vector<std::unique_ptr<Policy>> stack_policies(Site site) {
  // The order is part of the promises, which is why a route table cannot choose it.
  static constexpr std::array innermost_first{
      make_replicas,      //
      make_failover,      //
      make_copy_watch,    //
      make_hot_keys,      //
      make_warm_up,       //
      make_origin,        //
      make_load_watch,    //
      make_read_sharing,  //
      make_coalesce,      //
      make_near_cache,    //
      make_write_watch,   //
      make_delete_again,  //
      make_shadow,        //
      make_ttl,           //
      make_handover,      //
      make_rate_limit,
  };
  std::vector<std::unique_ptr<Policy>> policies;
  for (const auto make : innermost_first) {
    if (auto policy = make(site)) site.below = policies.emplace_back(std::move(policy)).get();
  }
  return policies;
}

}  // namespace sluice::routing
