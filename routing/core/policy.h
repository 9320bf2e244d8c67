// A policy is a Route that wraps a Route.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "routing/core/dialect.h"
#include "routing/core/loop.h"
#include "routing/core/plan.h"
#include "routing/core/pool.h"

namespace sluice::routing {

class Host;
class Policy;
class Router;

// Where in the table a policy stands.
struct Site {
  Router& router;
  const ListenerPlan& listener;
  const RoutePlan& route;
  Pool& pool;
  Policy* below;  // null for the innermost
};

class Policy : public Route {
 public:
  // Where a command that bypasses the policies must run; see Notice.
  [[nodiscard]] virtual Shard locate(std::string_view key, Lane lane) const {
    return below_ == nullptr ? pool_.locate(key) : below_->locate(key, lane);
  }

 protected:
  // `name` is a literal; it labels the policy's counters.
  Policy(const Site& site, std::string_view name);

  [[nodiscard]] Counter& counter(std::string_view effect) const;
  // Names this route in a Registry, the same in every worker and across reloads.
  [[nodiscard]] std::string route_name() const;
  // A read is let in for the memory that it takes at first. While this holds, one that has missed or failed
  // must be answered as it stands, since waiting for anything more takes several times as much.
  [[nodiscard]] bool no_room_for(const Request& read) const;

  Router& router_;
  Host& host_;
  Loop& loop_;
  Pool& pool_;
  const Dialect& dialect_;
  Route& inner_;

 private:
  const ListenerPlan& listener_;
  const RoutePlan& route_;
  const Policy* below_;
  std::string_view name_;
};

// Builds a route's policies, innermost first.
std::vector<std::unique_ptr<Policy>> stack_policies(Site site);

}  // namespace sluice::routing
