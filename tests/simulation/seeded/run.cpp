#include "tests/simulation/seeded/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "routing/core/memory.h"
#include "tests/simulation/rig/memcached_text.h"
#include "tests/simulation/seeded/allowances.h"
#include "tests/simulation/seeded/faults.h"
#include "tests/simulation/seeded/traffic.h"
#include "tests/simulation/seeded/witness.h"

namespace sluice::simulation {
namespace {

void require(bool holds, const char* otherwise) {
  if (!holds) throw Violation(otherwise);
}

bool needs_recovery(const routing::PoolPlan& pool) {
  return std::ranges::any_of(pool.states, &routing::ServerState::needs_recovery);
}

bool has_caught_up(const Proxy& proxy) {
  if (!proxy.running()) return false;
  for (const auto& [name, pool] : proxy.plan().pools) {
    if (needs_recovery(pool) || std::ranges::any_of(pool.earlier, needs_recovery)) return false;
  }
  return true;
}

void check_gauges(const Proxy& proxy) {
  require(proxy.shared().clients == 0, "gauge: clients are still counted");
  require(proxy.shared().settled_generation == proxy.plan().generation, "gauge: a reload never settled");
  for (const auto& listener : proxy.plan().listeners) {
    require(listener.counters->sum(&routing::ListenerCounters::clients) == 0, "gauge: a listener's clients");
  }
  for (const auto& [name, pool] : proxy.plan().pools) {
    for (const auto& state : pool.states) {
      require(state->counters.sum(&routing::ServerCounters::queued) == 0, "gauge: a server's queue");
      require(state->journal->draining == 0, "gauge: a connection is still draining");
    }
  }
}

// Fills use other commands, and replicas and shadows get a write of their own.
void check_writes_sent_once(const World& world, bool one_place) {
  static const std::set<std::string_view> verbs{"SET", "MSET", "APPEND", "set", "append"};
  std::set<std::string> seen;
  for (const auto& [host, server] : world.servers) {
    if (host.starts_with("shadow")) continue;
    if (!one_place) seen.clear();
    for (const std::string_view line : server->received) {
      if (!verbs.contains(line.substr(0, line.find(' ')))) continue;
      const auto words = split_words(line);
      if (!words[1].starts_with('k') || words.back() == "NX") continue;
      for (const std::string& word : words) {
        if (word.ends_with(',') && !seen.insert(word).second)
          throw Violation("a write was sent twice\n  " + word, words[1]);
      }
    }
  }
}

class Run {
 public:
  Run(const Scenario& scenario, World& world)
      : scenario_(scenario), world_(world), traffic_(world, scenario, history_) {
    Random& random = world.scheduler.random;
    world.network.least_latency = 20us;
    world.network.most_latency = random.pick({50us, 300us, 1500us});
    world.network.cut_percent = random.pick<std::size_t>({0, 0, 10, 40});
    if (!scenario.calm() && !scenario.hoarder && random.percent(10)) world.network.window = 100;
    for (const std::string& text : scenario.tables) tables_.push_back(world.table(text));
    for (std::size_t count = 0; count < scenario.proxies; ++count) {
      Proxy& proxy = world.add_proxy(tables_.front());
      proxy.rollout_lag = 2ms;
      proxy.origin = [this](const std::string& key) { return traffic_.load(key); };
      proxy.origin_delay = random.pick({100us, 2000us, 40000us});
    }
    const Allowances allowances = allowances_for(scenario, tables_, {});
    if (!allowances.misses && allowances.listeners[0].own == 0s) {
      witness_.emplace(world, scenario.protocol == config::Protocol::redis);
    }
  }

  std::size_t play() {
    traffic_.prefill();
    schedule_faults(world_, scenario_, tables_);
    const TimePoint last_event = schedule_bursts();
    watch_journals();
    wait("time stood still", [&] { return world_.now() > last_event; });
    wait("a proxy never recovered",
         [this] { return quiet() && std::ranges::all_of(world_.proxies, has_caught_up); });
    const TimePoint recovered = world_.now();
    traffic_.sweep();
    wait("", [this] { return quiet(); });

    const auto harm = std::ranges::find_if_not(scenario_.faults, &Fault::harmless);
    traffic_.check_answers(harm == scenario_.faults.end() ? TimePoint::max() : Scheduler::start + harm->at,
                           recovered);
    history_.check(allowances_for(scenario_, tables_, traffic_.longest_wait()));
    if (witness_) witness_->check();
    check_writes_sent_once(world_, !tables_.front()->listeners[0].routes.back().replicas);

    traffic_.close_all();
    if (witness_) witness_->close();
    world_.advance(250ms);
    for (const Proxy& proxy : world_.proxies) check_gauges(proxy);
    return history_.size();
  }

 private:
  [[nodiscard]] bool quiet() const { return traffic_.idle() && (!witness_ || witness_->idle()); }

  void wait(const char* otherwise, const std::function<bool()>& condition) {
    const std::size_t limit = scenario_.proxies * *tables_.front()->limits.memory;
    const bool met = world_.run_until([&] {
      require(memory::in_use() <= limit, "bounded memory: the limit was passed");
      return condition();
    });
    if (!met) traffic_.check_answers(TimePoint::min(), TimePoint::max());
    require(met, otherwise);
  }

  // Traffic comes in bursts, most of them about the moments at which something changes.
  TimePoint schedule_bursts() {
    Random& random = world_.scheduler.random;
    std::vector<Duration> moments{1ms};
    for (int count = 0; count < 3; ++count) moments.push_back(random.between(0ms, scenario_.length));
    Duration last = scenario_.length;
    for (const Fault& fault : scenario_.faults) {
      const Duration end = fault.at + fault.lasts;
      moments.push_back(fault.at + random.between(0ms, 3ms) - 2ms);
      moments.push_back(random.between(fault.at, end));
      if (!fault.harmless()) moments.push_back(end + random.between(0ms, random.pick({5ms, 100ms, 400ms})));
      last = std::max(last, end + 2 * scenario_.timeout);
    }
    for (const Duration when : moments) {
      last = std::max(last, when);
      world_.scheduler.after(std::max<Duration>(when, 1us), [this] {
        traffic_.burst();
        if (witness_) witness_->burst();
      });
    }
    if (random.percent(70)) {
      world_.scheduler.after(1ms, [this, last] { traffic_.trickle(last / 60, Scheduler::start + last); });
    }
    if (scenario_.hoarder) world_.scheduler.after(random.among(moments), [this] { traffic_.hoard(); });
    return world_.now() + last;
  }

  void watch_journals() {
    for (std::size_t index = 0; index < scenario_.proxies; ++index) {
      const Proxy& proxy = world_.proxies[index];
      const std::size_t life = proxy.table().state_dir.empty() ? proxy.crashes() : 0;
      if (has_caught_up(proxy)) history_.caught_up(index, life, world_.now());
    }
    world_.scheduler.after(25ms, [this] { watch_journals(); });
  }

  const Scenario& scenario_;
  World& world_;
  History history_;
  Traffic traffic_;
  std::optional<Witness> witness_;
  std::vector<TablePointer> tables_;
};

}  // namespace

Result run_seed(std::uint64_t seed, bool traced) {
  Result result;
  const std::size_t memory_before = memory::in_use();
  Random random(seed);
  const Scenario scenario(random);
  if (traced) result.scenario = scenario.describe();
  try {
    World world(scenario.protocol, random.next());
    if (traced) {
      world.scheduler.trace = [&](std::string_view who, std::string_view what) {
        result.trace.push_back(fmt::format("{}  {:9} {}", moment(world.now()), who, what));
      };
    }
    result.operations = Run(scenario, world).play();
  } catch (const Violation& violation) {
    result.violation = violation;
  } catch (const std::exception& error) {
    result.violation.emplace(error.what());
  }
  if (!result.violation && memory::in_use() != memory_before)
    result.violation.emplace("gauge: memory was not freed");
  return result;
}

}  // namespace sluice::simulation
