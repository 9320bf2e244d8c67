#include "tests/simulation/rig/world.h"

#include <algorithm>
#include <stdexcept>

#include "config/load.h"
#include "routing/core/log.h"
#include "routing/core/memory.h"

namespace sluice::simulation {

World::World(config::Protocol protocol, std::uint64_t seed) : scheduler(seed), protocol_(protocol) {
  log::start(false, "off");
}

World::~World() {
  proxies.clear();
  memory::keep_spares(0);
  memory::drop_spares();
}

TablePointer World::table(const std::string& yaml) {
  const char* protocol = protocol_ == config::Protocol::redis ? "redis" : "memcached";
  auto loaded = std::make_shared<const config::Table>(config::load_text(
      yaml, "table.yaml",
      [protocol](std::string_view name) { return name == "PROTOCOL" ? protocol : nullptr; }));
  for (const auto& [name, pool] : loaded->pools) {
    const auto make = pool.protocol == config::Protocol::redis ? make_model_redis : make_model_memcached;
    for (const auto& member : pool.servers) {
      auto& model = servers[member.address.host];
      if (!model) model = make(scheduler, network, member.address);
    }
  }
  return loaded;
}

Proxy& World::add_proxy(TablePointer loaded) {
  return proxies.emplace_back(scheduler, network, "proxy-" + std::to_string(proxies.size()),
                              std::move(loaded));
}

ScriptedClient& World::connect(const Proxy& proxy, std::string_view listener) {
  const auto& listeners = proxy.table().listeners;
  const auto found =
      listener.empty() ? listeners.begin() : std::ranges::find(listeners, listener, &config::Listener::name);
  if (found == listeners.end()) throw std::out_of_range("there is no listener " + std::string(listener));
  Socket& socket = network.connect("client", proxy.host() + ':' + std::to_string(found->listen.port));
  return clients_.emplace_back(
      scheduler, socket, found->protocol == config::Protocol::redis ? redis_spelling : memcached_spelling);
}

void World::advance(Duration duration) {
  run_until([] { return false; }, duration);
}

bool World::run_until(const std::function<bool()>& condition, Duration limit) {
  const TimePoint end = now() + limit;
  while (!condition()) {
    if (!scheduler.step(end)) return false;
  }
  return true;
}

}  // namespace sluice::simulation
