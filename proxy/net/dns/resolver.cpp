#include "proxy/net/dns/resolver.h"

#include <algorithm>

#include "routing/core/log.h"

namespace sluice::net {
namespace {

constexpr Duration resolver_tick = 100ms;
// A new connection often means that the server has moved, so it brings the next look-up forward.
constexpr Duration fresh_for_connecting = 1s;
constexpr Duration unlisted_name_life = 10min;
// More would overflow the socket buffers of the nameserver, or our own, and be lost.
constexpr std::size_t most_lookups_at_once = 32;

}  // namespace

void Resolver::follow(const routing::Plan& plan) {
  for (auto& [host, name] : names_) {
    if (name.wanted_until == TimePoint::max()) name.wanted_until = loop_.now();
  }
  const auto list = [this](const config::Address& address, const config::Discover& source) {
    if (address.host.empty() || parse_ip(address.host)) return;
    Name& name = names_[address.host];
    name.nameserver = source.nameserver;
    name.every = source.every;
    name.wanted_until = TimePoint::max();
  };
  for (const auto& [pool_name, pool] : plan.pools) {
    const config::Discover source = pool.settings->discover.value_or(config::Discover());
    for (const auto& state : pool.states) {
      if (!state->vanished) list(state->address, source);
    }
    for (const auto& replica : pool.membership.replicas) list(replica.address, source);
    for (const auto& seed : pool.settings->cluster) list(seed, source);
    if (!pool.settings->sentinel) continue;
    for (const auto& sentinel : pool.settings->sentinel->addresses) list(sentinel, source);
  }
  on_timer();
}

void Resolver::want(const std::string& host) {
  loop_.post([this, host] {
    Name& name = names_[host];
    name.wanted_until = std::max(name.wanted_until, loop_.now() + unlisted_name_life);
    refresh(host, name, fresh_for_connecting);
  });
}

void Resolver::on_timer() {
  std::erase_if(names_, [this](const auto& entry) {
    if (entry.second.asking || entry.second.wanted_until > loop_.now()) return false;
    for (const Subscriber& subscriber : subscribers_) subscriber(entry.first, std::nullopt);
    return true;
  });
  // Look-ups that get no answer must not hold up the rest.
  if (loop_.now() >= last_asked_at_ + resolver_tick) under_way_ = 0;
  ask_queued();
  for (auto& [host, name] : names_) {
    refresh(host, name,
            name.answer.records.empty() ? std::min(name.every, fresh_for_connecting) : name.every);
  }
  loop_.set_timer(*this, loop_.now() + resolver_tick);
}

void Resolver::refresh(const std::string& host, Name& name, Duration if_older_than) {
  if (name.asking || name.asked_at + if_older_than > loop_.now()) return;
  name.asking = true;
  queued_.push_back(host);
  ask_queued();
}

void Resolver::ask_queued() {
  for (; !queued_.empty() && under_way_ < most_lookups_at_once; queued_.pop_front(), ++under_way_) {
    const std::string& host = queued_.front();
    Name& name = names_.at(host);
    name.asked_at = last_asked_at_ = loop_.now();
    const std::string nameserver = name.nameserver ? name.nameserver->text() : "";
    DnsClient& client = clients_.try_emplace(nameserver, loop_, name.nameserver).first->second;
    client.find_addresses(host, name.answer.records, std::bind_front(&Resolver::on_answer, this, host));
  }
}

void Resolver::on_answer(const std::string& host, DnsAnswer<Ip> answer) {
  Name& name = names_.at(host);
  name.asking = false;
  if (under_way_ != 0) --under_way_;
  ask_queued();
  note_outcome(host, answer.error, name.last_error);
  const bool had_addresses = !name.answer.records.empty();
  if (answer == name.answer || (answer.records.empty() && had_addresses)) return;
  if (had_addresses) log::info("{} has moved to {}", host, answer.records.front().to_string());
  name.answer = std::move(answer);
  for (const Subscriber& subscriber : subscribers_) subscriber(host, name.answer);
}

void Resolver::note_outcome(const std::string& name, const std::string& error, std::string& last_error) {
  if (!error.empty()) on_failed_lookup_();
  if (std::exchange(last_error, error) == error) return;
  if (error.empty()) {
    log::info("{} resolves", name);
  } else {
    log::warn("cannot look up {}: {}", name, error);
  }
}

}  // namespace sluice::net
