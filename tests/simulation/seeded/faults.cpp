#include "tests/simulation/seeded/faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace sluice::simulation {
namespace {

using Undo = std::function<void()>;

// Returns what ends the fault, unless it ends by itself.
Undo inflict(World& world, const Fault& fault) {
  Random& random = world.scheduler.random;
  Network& network = world.network;
  Proxy& proxy = world.proxies[fault.proxy];
  ModelServer& server = world.server(fault.server);
  const auto heal = [&] { network.heal(proxy.host(), server.host()); };
  switch (fault.kind) {
    using enum Fault::Kind;
    case reload: break;
    case hiccup:
    case stall:
      if (proxy.running()) {
        proxy.stall(random.below(proxy.shared().workers), fault.kind == stall ? fault.lasts : 3ms);
      }
      break;
    case evict:
      for (const auto& [database, key] : server.names()) {
        if (random.percent(60)) server.evict(key, database);
      }
      break;
    case partition: network.partition(proxy.host(), server.host()); return heal;
    case outage:
      for (const Proxy& each : world.proxies) network.partition(each.host(), server.host());
      return [&] {
        for (const Proxy& each : world.proxies) network.heal(each.host(), server.host());
      };
    case deafness: network.path(server.host(), proxy.host()).cut = true; return heal;
    case delay:
      // What is sent after the network has mended overtakes what was sent before.
      // Memcached cannot be told to end a connection, so the proxy can only wait this long for such bytes.
      network.path(proxy.host(), server.host()).delay =
          proxy.table().listeners[0].protocol == config::Protocol::redis
              ? fault.lasts
              : std::min<Duration>(fault.lasts, 190ms);
      world.scheduler.after(std::min(fault.lasts, random.between(1ms, 40ms)), heal);
      break;
    case reset: network.reset(proxy.host(), server.host()); break;
    case pause: server.pause(); return [&server] { server.resume(); };
    case restart: server.stop(); return [&server] { server.start(); };
    case crash:
      proxy.crash();
      return [&proxy] {
        if (!proxy.running()) proxy.start();
      };
  }
  return nullptr;
}

}  // namespace

void schedule_faults(World& world, const Scenario& scenario, const std::vector<TablePointer>& tables) {
  static constexpr std::array names{"reload", "hiccup", "eviction", "partition", "outage", "deafness",
                                    "delay",  "reset",  "pause",    "restart",   "stall",  "crash"};
  Scheduler& scheduler = world.scheduler;
  const auto note = [&scheduler](const Fault& fault, std::string_view what) {
    if (!scheduler.trace) return;
    scheduler.trace("fault",
                    fmt::format("{} {} (proxy-{}, {}, {} ms)", names.at(static_cast<std::size_t>(fault.kind)),
                                what, fault.proxy, fault.server, to_milliseconds(fault.lasts)));
  };
  std::size_t reloads = 0;
  std::vector<Duration> reloaded_at(scenario.proxies);
  for (const Fault& fault : scenario.faults) {
    scheduler.after(fault.at, [&world, &fault, note] {
      note(fault, "begins");
      const Undo undo = inflict(world, fault);
      if (!undo) return;
      world.scheduler.after(fault.lasts, [&fault, note, undo] {
        note(fault, "ends");
        undo();
      });
    });
    if (fault.kind != Fault::Kind::reload) continue;
    ++reloads;
    // Proxies notice a new table one after another.
    for (std::size_t index = 0; index < scenario.proxies; ++index) {
      const Duration lag = index == fault.proxy ? 0ms : scheduler.random.between(0ms, fault.lasts);
      reloaded_at[index] = std::max(reloaded_at[index], fault.at + lag);
      scheduler.after(reloaded_at[index], [&scheduler, &proxy = world.proxies[index], &tables, reloads] {
        if (scheduler.trace)
          scheduler.trace("fault", fmt::format("{} takes table {}", proxy.host(), reloads));
        proxy.reload(tables[reloads]);
      });
    }
  }
}

}  // namespace sluice::simulation
