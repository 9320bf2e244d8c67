// One worker: its clients, its server connections and its routes. All calls are made on its own loop.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proxy/pipeline/backend.h"
#include "proxy/pipeline/client.h"
#include "proxy/pipeline/protocol.h"
#include "proxy/pipeline/stream.h"
#include "routing/core/router.h"

namespace sluice::pipeline {

class Worker final : public routing::Host, routing::Deferred, routing::Timer {
 public:
  using Clients = routing::List<Client, &Client::worker_hook>;

  Worker(routing::Loop& its_loop, routing::Shared& its_shared, std::size_t its_index, Network& network,
         Protocols protocols);
  ~Worker();

  // Follows `plan` from now on. `on_drained` runs once no request follows an older one.
  void install(std::shared_ptr<const routing::Plan> plan, std::function<void()> on_drained);
  // The client has been counted in `shared.clients`.
  void adopt(const config::Address& listener, std::unique_ptr<Stream> stream);
  // Closes all connections and ends all work.
  void stop();

  [[nodiscard]] routing::Router& router() const override { return *router_; }
  [[nodiscard]] const routing::Plan& plan() const { return router_->plan(); }
  // A newer plan is on its way here. Other workers may be acknowledging writes by it already, so no request
  // may start by this one.
  [[nodiscard]] bool behind() const { return shared.newest_generation.load() > installing_; }
  [[nodiscard]] const routing::Budget& budget() const { return budget_; }
  [[nodiscard]] Network& network() const { return network_; }
  [[nodiscard]] const Protocol& protocol(config::Protocol which) const { return protocols_[which]; }
  [[nodiscard]] const Clients& clients() const { return clients_; }
  [[nodiscard]] TimePoint started_at() const { return started_at_; }

  // Whether `bytes` more may be allocated, after closing the clients that hoard memory if need be.
  bool afford(std::size_t bytes) { return memory::in_use() + bytes <= budget_.buffers || make_room(bytes); }
  [[nodiscard]] bool memory_is_tight() const { return budget_.is_tight(); }
  // Logs a request that took longer than `log.slow_request`, a few a second at most.
  void report_if_slow(const Call& call, Duration took) {
    if (took > slow_request_) report_slow(call, took);
  }
  // Limits how often a kind of warning that peers can cause is logged.
  bool may_warn();

  // Drops the shared connections to a host, so that the next requests look its address up again.
  void reconnect(const std::string& host);

  std::shared_ptr<routing::Server> server(const config::Pool& pool,
                                          std::shared_ptr<routing::ServerState> state) override;
  std::vector<std::shared_ptr<routing::Server>> members(const routing::PoolPlan& pool) override {
    return protocol(pool.settings->protocol).members(*this, pool);
  }
  [[nodiscard]] const routing::Dialect& dialect(config::Protocol which) const override {
    return protocols_[which].dialect();
  }
  void on_router_idle() override { loop.defer(*this); }

 private:
  void run_deferred() override;
  void on_timer() override;
  bool make_room(std::size_t bytes);
  void report_slow(const Call& call, Duration took);

  Network& network_;
  Protocols protocols_;
  routing::Budget budget_;
  Duration slow_request_ = Duration::max();
  TimePoint started_at_;
  std::uint64_t ticks_ = 0;
  std::uint64_t installing_ = 0;  // the generation of the newest plan
  int warnings_left_ = 1;
  std::unique_ptr<routing::Router> router_;
  std::vector<std::unique_ptr<routing::Router>> retired_;
  std::function<void()> on_drained_;
  Clients clients_;
  routing::List<Backend, &Backend::worker_hook> backends_;
};

}  // namespace sluice::pipeline
