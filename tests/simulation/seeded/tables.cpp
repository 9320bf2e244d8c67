#include "tests/simulation/seeded/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace sluice::simulation {

TableDrawer::TableDrawer(Random& random, const Scenario& scenario)
    : random_(random),
      scenario_(scenario),
      replicas_(random.percent(18)),
      warm_up_(!replicas_ && random.percent(22)),
      failover_(!replicas_ && random.percent(65)),
      gutter_(failover_ && random.percent(80)),
      shadow_(random.percent(10)),
      bare_(random.percent(25)),
      // Routes to one replica pool must name the same pools.
      alias_(!replicas_ && random.percent(15)),
      resize_window_(scenario.resizes && random.percent(70)),
      state_dir_(random.percent(75)) {
  head_ = fmt::format("workers: {}\n", scenario.workers);
  if (state_dir_) head_ += "state_dir: /state\n";
  head_ += fmt::format("limits: {{memory: {}MiB, journal_keys: {}}}\n", scenario.hoarder ? 32 : 1024,
                       random.pick({1, 1000, 1000, 1000, 1000}));
  health_ = fmt::format("failures: {}", random.pick({1, 1, 2, 3}));
  health_ += fmt::format(", probe_every: {}ms", random.pick({20, 50, 100}));
  for (std::size_t count = random.between(1, 3); count != 0; --count) {
    members_.push_back(fmt::format("main-{}", next_member_++));
  }
  if (replicas_) zones_.emplace_back("side");
  if (replicas_ && random.percent(50)) zones_.emplace_back("far");
  if (replicas_ && random.percent(40)) home_ = random.among(zones_);
  placing_ = placing_policies();
}

std::vector<std::string> TableDrawer::hosts() const {
  std::vector<std::string> hosts = members_;
  hosts.insert(hosts.end(), members_.begin(), members_.end());
  if (gutter_ || replicas_) hosts.insert(hosts.end(), {"side-0", "side-0"});
  if (replicas_ || warm_up_) hosts.insert(hosts.end(), {"far-0", "far-1"});
  if (shadow_) hosts.emplace_back("shadow-0");
  return hosts;
}

std::string TableDrawer::pool(const std::string& name, const std::vector<std::string>& hosts,
                              const std::string& more) const {
  return fmt::format(
      "  {}: {{protocol: {}, data: cache, servers: [\"{}:1\"], timeout: {}ms, health: {{{}}}{}}}\n", name,
      scenario_.protocol == config::Protocol::redis ? "redis" : "memcached", fmt::join(hosts, ":1\", \""),
      to_milliseconds(scenario_.timeout), health_, more);
}

// With no window, nothing is promised of keys that move away and back, so the pool only grows.
void TableDrawer::resize() {
  const std::string host = fmt::format("main-{}", keys_may_return_ ? random_.below(4) : next_member_++);
  if (std::ranges::find(members_, host) == members_.end()) {
    members_.push_back(host);
  } else if (members_.size() > 1) {
    std::erase(members_, host);
  }
}

std::string TableDrawer::lifetime() {
  // Memcached counts in seconds.
  return scenario_.protocol == config::Protocol::redis ? random_.pick({"100ms", "400ms", "2s"})
                                                       : random_.pick({"1s", "2s"});
}

// These must be the same on all routes to a key.
std::string TableDrawer::placing_policies() {
  std::string text;
  if (warm_up_) text += ", warm_up: {from: far" + (random_.percent(70) ? ", ttl: " + lifetime() : "") + "}";
  if (failover_ && !gutter_) text += ", failover: {}";
  if (gutter_) {
    text += ", failover: {gutter: side, ttl: " + lifetime();
    text += random_.percent(20) ? ", writes: all}" : "}";
  }
  return text;
}

// A route's pool and replicas, which each listener of each table may read in an order of its own.
std::string TableDrawer::place(int port) {
  if (!replicas_) return port == 2 && alias_ ? "alias" : "main";
  std::vector<std::string> order = zones_;
  if (random_.percent(40)) std::swap(order.front(), order[random_.below(order.size())]);
  return fmt::format("{}, replicas: {{pools: [{}]{}}}", order.front(),
                     fmt::join(order.begin() + 1, order.end(), ", "),
                     home_.empty() ? "" : ", home: " + home_);
}

std::string TableDrawer::other_policies() {
  std::string text;
  const auto maybe = [&](std::size_t chance, const std::string& words) {
    if (random_.percent(chance)) text += words;
  };
  if (shadow_) maybe(70, fmt::format(", shadow: {{pool: shadow, percent: {}}}", random_.pick({50, 100})));
  if (bare_) return text;
  maybe(4, ", rate_limit: {per_second: 200, burst: 20}");
  maybe(10, ", ttl: {default: " + lifetime() + ", max: 3s, jitter: 20%}");
  maybe(8, ", delete_again: 30ms");
  if (scenario_.origin) {
    maybe(80, ", origin: {url: \"http://origin/{key}\", negative_ttl: 100ms, ttl: " + lifetime() + "}");
  }
  maybe(45, fmt::format(", near_cache: {{max_staleness: {}ms, size: 1MiB}}", random_.pick({20, 200, 1000})));
  if (random_.percent(30)) {
    text += fmt::format(", coalesce: {{wait: {}ms", random_.pick({5, 40}));
    maybe(35, ", scope: fleet");
    maybe(35, ", drop_stale_fills: true");
    maybe(25, ", early_refresh: true");
    maybe(10, ", serve_stale: 100ms");
    text += "}";
  }
  if (!keeps_second_copies() && random_.percent(50)) {
    text += fmt::format(", hot_keys: {{copies: {}", random_.between(2, 3));
    text += ", ttl: " + lifetime();
    maybe(85, R"(, pin: ["k*", "own*"])");
    text += "}";
  }
  return text;
}

std::string TableDrawer::next() {
  if (!std::exchange(first_, false)) {
    if (scenario_.resizes) resize();
    if (!keeps_second_copies() && random_.percent(15)) placing_ = placing_.empty() ? placing_policies() : "";
  }
  const std::string window = resize_window_ ? ", resize_window: 10m" : ", resize_window: 0s";
  std::string text = head_ + "pools:\n" + pool("main", members_, window) + pool("apart", {"apart-0"});
  if (alias_) text += pool("alias", members_, window);
  if (gutter_ || replicas_) text += pool("side", {"side-0"});
  if (replicas_ || warm_up_) text += pool("far", {"far-0", "far-1"});
  if (shadow_) text += pool("shadow", {"shadow-0"});
  text += "listeners:\n";
  for (const int port : {1, 2}) {
    const bool per_shard = scenario_.protocol == config::Protocol::redis && random_.percent(60);
    const std::string policies = port == 1 || random_.percent(50) ? other_policies() : "";
    text += fmt::format(
        "  l{0}: {{listen: \"127.0.0.1:{0}\"{1}, routes: [{{prefix: apart, pool: apart}}, {{pool: "
        "{2}{3}{4}}}]}}\n",
        port, per_shard ? ", transactions: per_shard" : "", place(port), placing_, policies);
  }
  return text;
}

}  // namespace sluice::simulation
