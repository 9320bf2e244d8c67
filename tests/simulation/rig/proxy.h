// A whole proxy: the product's workers, routes and protocols, with virtual loops, sockets and disk.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "routing/core/plan.h"
#include "routing/core/web.h"
#include "tests/simulation/rig/network.h"
#include "tests/simulation/rig/virtual_loop.h"

namespace sluice::simulation {

using TablePointer = std::shared_ptr<const config::Table>;

class Proxy {
 public:
  // It listens on `host`, at the ports that the table gives. With no `workers` there, it has one.
  Proxy(Scheduler& scheduler, Network& network, std::string host, TablePointer table);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  // Throws config::Error where a running proxy would keep its table.
  void reload(TablePointer table);
  // As SIGKILL. Journals survive if the table has a `state_dir`.
  void crash();
  void start();
  void stall(std::size_t worker, Duration duration);

  [[nodiscard]] bool running() const { return process_ != nullptr; }
  [[nodiscard]] std::size_t crashes() const { return crashes_; }
  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] const config::Table& table() const { return *table_; }
  [[nodiscard]] const routing::Plan& plan() const;
  [[nodiscard]] routing::Shared& shared() const;
  // The host of the server that owns `key` in `pool`.
  [[nodiscard]] std::string owner(std::string_view pool, std::string_view key) const;
  // What the proxy knows of the server on `server_host`.
  [[nodiscard]] routing::ServerState& state(std::string_view server_host) const;
  // A policy's counter, summed over all routes.
  [[nodiscard]] std::uint64_t effect(std::string_view policy, std::string_view name) const;

  // What discovery, a Cluster or the Sentinels have said of their pools. The next reload takes it up.
  routing::Memberships memberships;
  // A reload reaches each worker up to this long after the one before.
  Duration rollout_lag{};
  // Answers the `origin` policy at once. The answer then takes `origin_delay` to arrive.
  std::function<routing::Fetched(const std::string& key)> origin;
  Duration origin_delay = 1ms;

 private:
  struct Process;

  void install();
  void tick();
  void listen(bool open);

  Scheduler& scheduler_;
  Network& network_;
  const std::string host_;
  TablePointer table_;
  std::map<std::string, std::vector<routing::JournalKey>> disk_;
  std::deque<VirtualLoop> loops_;  // of earlier processes too, since events may still name them
  std::unique_ptr<Process> process_;
  std::size_t crashes_ = 0;
};

}  // namespace sluice::simulation
