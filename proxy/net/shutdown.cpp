#include "proxy/net/shutdown.h"

#include "routing/core/log.h"

namespace sluice::net {
namespace {

// An application that connects for each request has not left just because none is connected now.
constexpr Duration quiet_before_stopping = 1s;
// Long enough for a probe to find that a server is back.
constexpr Duration patience_with_replay = 3s;

std::size_t journaled_keys(const routing::Plan& plan) {
  std::size_t keys = 0;
  for (const auto& [name, pool] : plan.pools) {
    for (const auto& state : pool.states) keys += state->journal->size();
    for (const routing::PoolPlan& earlier : pool.earlier) {
      for (const auto& state : earlier.states) keys += state->journal->size();
    }
  }
  return keys;
}

}  // namespace

void Shutdown::on_signal(const routing::Plan& plan, TimePoint now) {
  if (begun()) {
    deadline_ = now;
    return;
  }
  deadline_ = now + plan.table->grace;
  log::info("stopping in {} ms, at a second signal, or once the clients have left ({} now)",
            plan.table->grace.count(), shared_.clients.load());
}

bool Shutdown::finished(const routing::Plan& plan, TimePoint now) {
  if (const std::uint64_t newest = shared_.last_client_id; std::exchange(newest_client_, newest) != newest)
    clients_gone_at_ = now + quiet_before_stopping;
  if (!deadline_) return false;
  // Other proxies read those servers too, and this one may never start again.
  if (const std::size_t keys = journaled_keys(plan); std::exchange(journaled_keys_, keys) != keys)
    replay_stalled_at_ = now + patience_with_replay;
  const bool clients_remain = shared_.clients != 0 || now < clients_gone_at_;
  const bool replaying = journaled_keys_ != 0 && now < replay_stalled_at_;
  return now >= *deadline_ || (!clients_remain && !replaying && shared_.owed_requests == 0);
}

}  // namespace sluice::net
