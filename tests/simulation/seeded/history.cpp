#include "tests/simulation/seeded/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "routing/core/log.h"
#include "tests/simulation/rig/scheduler.h"

namespace sluice::simulation {
namespace {

using Status = Exchange::Status;

bool same_process(const Operation& one, const Operation& other) {
  return one.source.proxy == other.source.proxy && one.source.life == other.source.life;
}

bool ahead_on_connection(const Operation& first, const Operation& second) {
  return first.source.connection == second.source.connection && first.number < second.number;
}

// Whether `first` took effect before `second` or not at all, as far as `read` may rely on it.
bool older(const Operation& first, const Operation& second, const Operation& read,
           const Allowances& allowances) {
  if (first.acknowledged()) return first.end() < second.start() || ahead_on_connection(first, second);
  return allowances.fences && first.exchange->status == Status::error && !first.key().starts_with("apart") &&
         same_process(first, second) && same_process(first, read) && first.end() < second.start();
}

bool sent_too_late_for(const Operation& write, const Operation& read) {
  return write.start() > read.end() || ahead_on_connection(read, write);
}

[[noreturn]] void accuse(const Operation& read, std::string_view charge,
                         std::initializer_list<const Operation*> writes) {
  std::string message(charge);
  for (const Operation* write : writes) message += "\n  " + write->describe();
  throw Violation(message + "\n  " + read.describe(), read.key());
}

}  // namespace

std::string moment(TimePoint time) {
  return fmt::format("{:9.3f}", std::chrono::duration<double, std::milli>(time - Scheduler::start).count());
}

std::string describe(const Command& command) {
  static constexpr std::array verbs{"get",       "set",    "delete",      "add", "append",
                                    "increment", "expire", "transaction", "raw"};
  return fmt::format("{} {} {}", verbs.at(static_cast<std::size_t>(command.verb)),
                     fmt::join(command.keys, " "), fmt::join(command.values, " "));
}

bool Operation::acknowledged() const {
  return exchange->status == Status::done || (exchange->status == Status::declined && verb() == Verb::remove);
}

std::string Operation::describe() const {
  const std::string way = source.proxy >= Source::origin
                              ? "no proxy"
                              : fmt::format("proxy-{} l{}", source.proxy, source.listener + 1);
  return fmt::format("{} to {}  client {} ({}): {} -> {}", moment(start()), moment(end()), source.connection,
                     way, simulation::describe(exchange->command), log::printable(exchange->bytes));
}

void History::record(const Exchange& exchange, const Source& source) {
  const Command& command = exchange.command;
  for (std::size_t position = 0; position < command.keys.size(); ++position) {
    auto& operations =
        (command.verb == Verb::get ? reads_ : writes_)[{source.database, command.keys[position]}];
    operations.push_back({&exchange, position, ++recorded_, source});
  }
}

void History::check(const Allowances& allowances) const {
  static const Operations none;
  for (const auto& [name, reads] : reads_) {
    const Operations& writes = writes_.contains(name) ? writes_.at(name) : none;
    for (const Operation& read : reads) {
      if (read.exchange->status != Status::done) continue;
      if (const auto& value = read.exchange->values.at(read.position)) {
        check_hit(read, *value, writes, allowances);
      } else if (!allowances.misses) {
        check_miss(read, writes, allowances);
      }
    }
  }
}

bool History::must_show(const Operation& write, const Operation& read, const Allowances& allowances) const {
  if (!write.acknowledged() || write.source.proxy == Source::origin) return false;
  const Allowances::Listener& lateness = allowances.listeners[read.source.listener];
  if (write.source.proxy == Source::no_proxy) return write.end() + lateness.direct < read.start();
  if (same_process(write, read) || (write.source.proxy == read.source.proxy && allowances.journals_survive)) {
    return write.end() + lateness.own < read.start() ||
           (lateness.own == 0s && ahead_on_connection(write, read));
  }
  if (!allowances.journals) return write.end() + lateness.elsewhere < read.start();
  const auto moments =
      caught_up_.find({write.source.proxy, allowances.journals_survive ? 0 : write.source.life});
  if (moments == caught_up_.end()) return false;
  const auto next = std::ranges::lower_bound(moments->second, write.end());
  return next != moments->second.end() && *next + lateness.elsewhere < read.start();
}

void History::check_hit(const Operation& read, std::string_view value, const Operations& writes,
                        const Allowances& allowances) const {
  std::vector<const Operation*> makers;
  do {
    const std::string_view word = value.substr(0, value.find(',') + 1);
    const auto maker = std::ranges::find_if(
        writes, [word](const auto& write) { return write.stores() && write.word() == word; });
    if (maker == writes.end()) accuse(read, "own reply: nobody wrote this value to this key", {});
    if (std::ranges::count(makers, &*maker) != 0) accuse(read, "a write was applied twice", {&*maker});
    if (maker->exchange->status == Status::declined) accuse(read, "a declined write took effect", {&*maker});
    if (sent_too_late_for(*maker, read)) accuse(read, "order: a read saw a write sent after it", {&*maker});
    if (!makers.empty() && maker->acknowledged() && makers.back()->acknowledged() &&
        ahead_on_connection(*maker, *makers.back())) {
      accuse(read, "order: two writes changed places", {&*maker, makers.back()});
    }
    makers.push_back(&*maker);
    value.remove_prefix(word.size());
  } while (!value.empty());

  for (const Operation& write : writes) {
    const Operation* replaced = write.verb() == Verb::append ? makers.back() : makers.front();
    if (older(*replaced, write, read, allowances) && must_show(write, read, allowances) &&
        std::ranges::count(makers, &write) == 0) {
      accuse(read,
             write.source.proxy == read.source.proxy ? "stale read"
                                                     : "bound: a write made elsewhere showed too late",
             {replaced, &write});
    }
  }
}

void History::check_miss(const Operation& read, const Operations& writes,
                         const Allowances& allowances) const {
  for (const Operation& store : writes) {
    if (!store.stores() || !must_show(store, read, allowances)) continue;
    const bool explained = std::ranges::any_of(writes, [&](const Operation& removal) {
      return removal.verb() == Verb::remove && !sent_too_late_for(removal, read) &&
             !older(removal, store, read, allowances);
    });
    if (!explained) accuse(read, "stale miss: nothing deleted this key", {&store});
  }
}

}  // namespace sluice::simulation
