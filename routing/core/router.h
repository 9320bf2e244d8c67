// One worker's routes, built from a plan.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/values.h"
#include "routing/core/gate.h"
#include "routing/core/loop.h"
#include "routing/core/plan.h"
#include "routing/core/policy.h"
#include "routing/core/pool.h"
#include "routing/core/popularity.h"
#include "routing/core/web.h"

namespace sluice::routing {

// What a router needs of its worker. All of it outlives every router.
class Host {
 public:
  Host(Loop& its_loop, Shared& its_shared, std::size_t its_index)
      : loop(its_loop), shared(its_shared), index(its_index), popularity(loop, shared.popular_keys[index]) {}

  virtual std::shared_ptr<Server> server(const config::Pool& pool, std::shared_ptr<ServerState> state) = 0;
  // What routes send to, one for each member.
  virtual std::vector<std::shared_ptr<Server>> members(const PoolPlan& pool);
  [[nodiscard]] virtual const Dialect& dialect(config::Protocol protocol) const = 0;
  // Of the newest table.
  [[nodiscard]] virtual Router& router() const = 0;
  // Nothing uses some router any more.
  virtual void on_router_idle() = 0;

  Loop& loop;
  Shared& shared;
  const std::size_t index;
  Popularity popularity;
  Gate gate;
  Registry registry;  // for this worker's own objects
  Web* web = nullptr;

 protected:
  ~Host() = default;
};

// The top of one route: where a client's request enters its policies.
class Entrance final : public Route {
 public:
  Entrance(Router& router, const ListenerPlan& listener, const RoutePlan& plan);

  void send(Request& request) override {
    if (request.notice == Notice::none) observe(request.key, request.writes());
    request.replica_allowed = allows_replica(request);
    if (plain()) return pool_.send(request);
    request.key_hash = hash_key(request.key);
    if (request.caller == nullptr) return policies_.back()->send(request);
    host_.gate.enter(request, *policies_.back());
  }

  [[nodiscard]] bool allows_replica(const Request& request) const {
    return plan_.settings->read_from == config::ReadFrom::replica && !request.writes() &&
           !request.carries_token;
  }
  // With no policy, a command may be sent straight to `locate(key).server`.
  [[nodiscard]] bool plain() const { return policies_.empty(); }
  // Where a command that cannot pass through the policies must run.
  [[nodiscard]] Shard locate(std::string_view key, Lane lane) const {
    return plain() ? pool_.locate(key) : policies_.back()->locate(key, lane);
  }
  // For a key that does not pass through `send`.
  void observe(std::string_view key, bool writes) { host_.popularity.observe(key, writes, plan_.stats); }

  [[nodiscard]] Pool& pool() const { return pool_; }
  // Where a read looks for a key that `pool` lacks: the replicas' home, the warm pool and old owners.
  [[nodiscard]] const std::vector<Pool*>& fallback_pools() const { return fallback_pools_; }
  [[nodiscard]] const RoutePlan& plan() const { return plan_; }
  [[nodiscard]] RouteCounters& counters() const { return counters_; }

 private:
  Host& host_;
  const RoutePlan& plan_;
  Pool& pool_;
  RouteCounters& counters_;
  std::vector<std::unique_ptr<Policy>> policies_;  // innermost first
  std::vector<Pool*> fallback_pools_;
};

class ListenerRoutes {
 public:
  ListenerRoutes(Router& router, const ListenerPlan& plan);

  // Null when the key is reserved or no route takes it; `no_route` then says which.
  [[nodiscard]] Entrance* match(std::string_view key) const {
    if (key.starts_with(config::reserved_prefix)) return nullptr;
    const std::size_t index = plan_.matcher.match(key);
    return index == PrefixMatcher::no_match ? nullptr : entrances_[index].get();
  }
  [[nodiscard]] Reply no_route(std::string_view key) const;

  // The pools that the routes name as their own, each once.
  [[nodiscard]] const std::vector<Pool*>& pools() const { return pools_; }
  [[nodiscard]] const std::vector<Pool*>& fallback_pools() const { return fallback_pools_; }
  // The routes' own, and every other pool that holds these routes' keys: gutters, replicas, warm pools,
  // shadows, and placements within their resize window.
  [[nodiscard]] std::vector<Pool*> pools_with_copies() const;
  [[nodiscard]] bool plain() const { return plain_; }
  [[nodiscard]] const config::Listener& settings() const { return *plan_.settings; }
  [[nodiscard]] const ListenerPlan& plan() const { return plan_; }
  [[nodiscard]] Router& router() const { return router_; }

 private:
  Router& router_;
  const ListenerPlan& plan_;
  std::vector<std::unique_ptr<Entrance>> entrances_;
  std::vector<Pool*> pools_;
  std::vector<Pool*> fallback_pools_;
  std::vector<Pool*> pools_with_copies_;
  bool plain_ = true;
};

class Router {
 public:
  // Keeps the router alive after a reload has replaced it. Clients have one while they have requests
  // under way; work that outlasts its request needs its own.
  class Hold {
   public:
    Hold() = default;
    explicit Hold(Router& router) : router_(&router) { ++router.holds_; }
    Hold(Hold&& other) noexcept : router_(std::exchange(other.router_, nullptr)) {}
    Hold& operator=(Hold other) noexcept {
      std::swap(router_, other.router_);
      return *this;
    }
    ~Hold() {
      if (router_ != nullptr && --router_->holds_ == 0 && router_->retired_) router_->host_.on_router_idle();
    }
    explicit operator bool() const { return router_ != nullptr; }

   private:
    Router* router_ = nullptr;
  };

  Router(Host& host, std::shared_ptr<const Plan> plan);

  [[nodiscard]] Host& host() const { return host_; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] Pool& pool(std::string_view name) const { return *pools_.find(name)->second; }
  // One for each of the pool's PoolPlan::earlier.
  [[nodiscard]] const std::vector<std::unique_ptr<Pool>>& earlier_pools(std::string_view name) const {
    return earlier_pools_.find(name)->second;
  }
  // Null when the table has no such listener.
  [[nodiscard]] ListenerRoutes* listener(const config::Address& address) const;

  // While this is false, some worker may be following another table and writing past this one's
  // policies, so nothing that they remember may be trusted or added to.
  [[nodiscard]] bool settled() const { return host_.shared.settled_generation.load() == plan_->generation; }

  void retire() { retired_ = true; }
  [[nodiscard]] bool retired() const { return retired_; }
  [[nodiscard]] bool held() const { return holds_ != 0; }

 private:
  Host& host_;
  std::shared_ptr<const Plan> plan_;
  std::map<std::string_view, std::unique_ptr<Pool>> pools_;
  std::map<std::string_view, std::vector<std::unique_ptr<Pool>>> earlier_pools_;
  std::vector<std::unique_ptr<ListenerRoutes>> listeners_;
  std::size_t holds_ = 0;
  bool retired_ = false;
};

}  // namespace sluice::routing
