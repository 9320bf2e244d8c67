// A Cluster as one of its nodes sees it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "routing/core/plan.h"

namespace sluice::redis {

struct ClusterView {
  // Every primary is a member, even one with no slot yet: keys may be arriving there.
  routing::Membership membership;
  // The highest of any node. Each promotion raises it, so a node that has missed one gives itself away.
  std::int64_t epoch = 0;
};

// `slots` is the reply to CLUSTER SLOTS, `nodes` the text of CLUSTER NODES, and `own_host` where they came
// from.
ClusterView read_cluster_view(std::string_view slots, std::string_view nodes, const std::string& own_host);

}  // namespace sluice::redis
