#include "tests/simulation/seeded/traffic.h"

#include <fmt/core.h>

#include <algorithm>

#include "routing/core/log.h"

namespace sluice::simulation {

Traffic::Traffic(World& world, const Scenario& scenario, History& history)
    : world_(world),
      random_(world.scheduler.random),
      scenario_(scenario),
      history_(history),
      redis_(scenario.protocol == config::Protocol::redis),
      two_databases_(redis_ && random_.percent(15)),
      seats_(scenario.clients) {}

Traffic::Actor& Traffic::connect(std::size_t proxy, std::size_t listener, int database) {
  const Proxy& target = world_.proxies[proxy];
  Actor& actor =
      actors_.emplace_back(Actor{{actors_.size(), proxy, target.crashes(), listener, database},
                                 &world_.connect(target, target.table().listeners[listener].name)});
  actor.left = !target.running();
  if (redis_ && random_.percent(30)) send(actor, raw("HELLO 3"));
  if (database != 0) send(actor, raw("SELECT 1"));
  return actor;
}

Exchange& Traffic::send(Actor& actor, Command command, std::function<void()> then) {
  Exchange& exchange = actor.client->send(std::move(command));
  history_.record(exchange, actor.source);
  sent_.push_back({&exchange, &actor});
  ++unanswered_;
  const auto& trace = world_.scheduler.trace;
  const auto who = [&actor] { return fmt::format("client {}", actor.source.connection); };
  if (trace)
    trace(who(), fmt::format("asks proxy-{} l{}: {}", actor.source.proxy, actor.source.listener + 1,
                             describe(exchange.command)));
  exchange.on_answer = [this, &exchange, &trace, who, next = std::move(then)] {
    --unanswered_;
    longest_wait_ = std::max(longest_wait_, exchange.answered_at - exchange.sent_at);
    if (trace) trace(who(), describe(exchange.command) + " -> " + log::printable(exchange.bytes));
    if (next) next();
  };
  return exchange;
}

Command Traffic::draw_command() {
  Command command;
  if (random_.percent(scenario_.write_percent)) {
    using enum Verb;
    command.verb =
        random_.pick({set, set, set, set, remove, remove, add, append, redis_ ? transaction : set});
  }
  const bool takes_several =
      command.verb == Verb::get || (redis_ && command.verb != Verb::add && command.verb != Verb::append);
  const std::size_t count =
      takes_several && random_.percent(20) ? random_.between(1, scenario_.keys.size()) : 1;
  // The first key is the hot one.
  const std::size_t first = random_.percent(40) ? 0 : random_.below(scenario_.keys.size());
  for (std::size_t index = first; index < first + count; ++index) {
    command.keys.push_back(scenario_.keys[index % scenario_.keys.size()]);
    if (command.verb != Verb::get && command.verb != Verb::remove) command.values.push_back(next_word());
  }
  if (scenario_.expiring_writes && command.verb == Verb::set && count == 1 && random_.percent(50)) {
    command.ttl = redis_ ? random_.pick({2ms, 50ms, 1000ms}) : random_.pick({1000ms, 2000ms, 5000ms});
  }
  return command;
}

void Traffic::play(std::size_t seat, std::size_t rounds) {
  Actor*& actor = seats_[seat];
  if (actor != nullptr && random_.percent(2)) {
    actor->left = true;
    actor->client->close();
  }
  if (actor == nullptr || actor->client->closed()) {
    const std::size_t listener = random_.percent(70) ? 0 : 1;
    actor = &connect(seat % scenario_.proxies, listener, two_databases_ && random_.percent(50) ? 1 : 0);
  }
  for (auto ahead = random_.pick({0, 0, 0, 1, 3}); ahead != 0; --ahead) send(*actor, draw_command());
  send(*actor, draw_command(), [this, seat, rounds] {
    if (rounds == 1) return;
    ++unanswered_;
    world_.scheduler.after(random_.between(1us, 500us), [this, seat, rounds] {
      --unanswered_;
      play(seat, rounds - 1);
    });
  });
}

void Traffic::trickle(Duration pause, TimePoint until) {
  if (world_.now() > until) return;
  play(random_.below(seats_.size()), 1);
  world_.scheduler.after(random_.between(0ms, 2 * pause), [this, pause, until] { trickle(pause, until); });
}

void Traffic::burst() {
  for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
    if (random_.percent(70)) play(seat, random_.between(1, 4));
  }
  if (scenario_.direct_writes && world_.proxies[0].running() && random_.percent(40)) {
    const std::string& key = scenario_.keys.front();
    write_directly(world_.owner(world_.proxies[0], "main", key), key);
  }
}

const Exchange& Traffic::note_write(const std::string& key) {
  return direct_writes_.emplace_back(Exchange{.command = set(key, next_word()),
                                              .status = Exchange::Status::done,
                                              .sent_at = world_.now(),
                                              .answered_at = world_.now()});
}

routing::Fetched Traffic::load(const std::string& key) {
  if (random_.percent(15)) return {routing::Fetched::not_found};
  const Exchange& load = note_write(key);
  for (const int database : {0, 1})
    history_.record(load, {.connection = SIZE_MAX - words_, .proxy = Source::origin, .database = database});
  if (world_.scheduler.trace) world_.scheduler.trace("origin", "gives " + describe(load.command));
  return {routing::Fetched::ok, load.command.values[0]};
}

void Traffic::write_directly(ModelServer& server, const std::string& key) {
  const Exchange& write = note_write(key);
  server.put(key, write.command.values[0]);
  history_.record(write, {.connection = SIZE_MAX});
  if (world_.scheduler.trace) world_.scheduler.trace(server.host(), "is given " + describe(write.command));
}

void Traffic::prefill() {
  const Proxy& proxy = world_.proxies[0];
  const config::Route& route = proxy.table().listeners[0].routes.back();
  if (route.replicas) return;
  for (const std::string& key : scenario_.keys) {
    if (key == "apart" || random_.percent(20)) continue;
    write_directly(world_.owner(proxy, route.warm_up ? route.warm_up->from : route.pool, key), key);
  }
}

void Traffic::sweep() {
  for (std::size_t proxy = 0; proxy < scenario_.proxies; ++proxy) {
    Actor& actor = connect(proxy, random_.below(2), 0);
    send(actor, get_many(scenario_.keys));
    for (const std::string& key : scenario_.keys) send(actor, set(key, next_word()));
    send(actor, get_many(scenario_.keys));
  }
}

void Traffic::hoard() {
  constexpr std::size_t size = 512 * config::kibibyte;
  if (!world_.proxies[0].running()) return;
  world_.server("apart-0").put("apart-large", std::string(size, 'x'));
  hoarder_ = &world_.connect(world_.proxies[0]);
  hoarder_->set_reading(false);
  for (std::size_t asked = 0; asked < 2 * *world_.proxies[0].table().limits.memory; asked += size) {
    hoarder_->send(get("apart-large"));
  }
}

void Traffic::close_all() {
  for (const Actor& actor : actors_) actor.client->close();
  if (hoarder_ != nullptr) hoarder_->close();
}

void Traffic::check_answers(TimePoint from, TimePoint until) const {
  for (const Sent& sent : sent_) {
    const Exchange* exchange = sent.exchange;
    const Actor* actor = sent.actor;
    const auto accuse = [&](std::string_view charge) {
      const auto& keys = exchange->command.keys;
      throw Violation(
          fmt::format("{}\n  {}  client {}: {} -> {}", charge, moment(exchange->sent_at),
                      actor->source.connection, describe(exchange->command), log::printable(exchange->bytes)),
          keys.empty() ? "" : keys[0]);
    };
    const bool crashed = world_.proxies[actor->source.proxy].crashes() != actor->source.life;
    if (exchange->status == Exchange::Status::waiting) accuse("own reply: a request was never answered");
    if (exchange->status == Exchange::Status::lost && !actor->left && !crashed)
      accuse("a connection was dropped");
    if (exchange->status != Exchange::Status::error) continue;
    const auto says = [&bytes = exchange->bytes](std::string_view text) {
      return bytes.find(text) != std::string::npos;
    };
    if (!says("sluice")) accuse("transparent: an error does not say that it is the proxy's");
    const bool by_design = says("CROSSSLOT") || says("rate_limit") || says("rate limit");
    if (!by_design && (exchange->answered_at < from || exchange->answered_at > until)) {
      accuse("a request failed while all was well");
    }
  }
}

}  // namespace sluice::simulation
