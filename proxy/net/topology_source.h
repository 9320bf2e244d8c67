// The members of a Cluster or Sentinel pool: a redis::Watch on a worker's thread, heard on the control
// thread.
#pragma once

#include <memory>

#include "proxy/net/member_sources.h"
#include "routing/core/router.h"

namespace sluice::net {

// The worker has been given a plan, and both it and `control` outlive the source.
std::unique_ptr<MemberSource> make_topology_source(routing::Loop& control, routing::Host& worker,
                                                   const config::Pool& pool, MemberSource::Report report);

}  // namespace sluice::net
