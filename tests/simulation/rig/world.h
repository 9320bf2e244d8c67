// Proxies, model servers and clients in one thread, on a virtual clock. cases/rig_test.cpp shows the use.
//
// Every server that a table lists comes into being by itself, and is known by its host, so give each a host
// of its own. Time passes only in `advance`, `run_until` and a client's `call` or `await`.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "tests/simulation/rig/model_server.h"
#include "tests/simulation/rig/proxy.h"
#include "tests/simulation/rig/scripted_client.h"

namespace sluice::simulation {

class World {
 public:
  // In a table, ${PROTOCOL} stands for `protocol`.
  explicit World(config::Protocol protocol = config::Protocol::redis, std::uint64_t seed = 1);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  // Loads a table, for `Proxy::reload`, and starts the servers that are new.
  TablePointer table(const std::string& yaml);
  // Its host is "proxy-N", counting from 0.
  Proxy& add_proxy(const std::string& yaml) { return add_proxy(table(yaml)); }
  Proxy& add_proxy(TablePointer loaded);
  // To the first listener unless one is named. A proxy's clients go to its workers in turn.
  ScriptedClient& connect(const Proxy& proxy, std::string_view listener = {});

  ModelServer& server(const std::string& host) { return *servers.at(host); }
  ModelServer& owner(const Proxy& proxy, std::string_view pool, std::string_view key) {
    return server(proxy.owner(pool, key));
  }

  [[nodiscard]] TimePoint now() const { return scheduler.now(); }
  void advance(Duration duration);
  // False when `limit` ran out first.
  bool run_until(const std::function<bool()>& condition, Duration limit = 1min);

  Scheduler scheduler;
  Network network{scheduler};
  std::map<std::string, std::unique_ptr<ModelServer>> servers;
  std::deque<Proxy> proxies;

 private:
  config::Protocol protocol_;
  std::deque<ScriptedClient> clients_;
};

}  // namespace sluice::simulation
