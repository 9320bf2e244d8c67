// coalesce: of the clients that miss one key together, one is told so and the rest wait for its fill.
//
// Reads   that miss claim the key's lease. The holder gets its miss. The others park until the key is
//         written, then read again; nobody parks past `wait`, nor while its own client holds a lease.
// Writes  pass, and write_watch wakes the waiters. With `drop_stale_fills`, a store that is the fill of a
//         revoked lease is carried out as a removal.
#include <algorithm>

#include "routing/core/ask.h"
#include "routing/core/router.h"
#include "routing/policies/early_refresh.h"
#include "routing/policies/fleet_lease.h"
#include "routing/policies/leases.h"
#include "routing/policies/policies.h"
#include "routing/policies/previous_values.h"

namespace sluice::routing {

// What one client holds and waits for. Two clients that each held what the other waited for would both sit
// out the whole wait.
struct LeaseHolding {
  Vector<std::uint64_t> keys;
  Vector<Sleeper*> parked;
};

namespace {

class Coalesce final : public Policy {
 public:
  Coalesce(const Site& site, const config::Coalesce& settings)
      : Policy(site, "coalesce"), settings_(settings), leases_(host_.shared.registry.obtain<Leases>("")) {
    Registry& shared = host_.shared.registry;
    if (settings.scope == config::Coalesce::Scope::fleet) fleet_.emplace(pool_, settings.wait);
    if (settings.early_refresh) {
      early_refresh_ =
          std::make_unique<EarlyRefresh>(router_, inner_, dialect_, shared.obtain<RebuildTime>(route_name()));
    }
    if (settings.serve_stale != 0s) {
      const std::size_t size = std::min(32 * config::mebibyte, router_.plan().budget.buffers / 16);
      previous_ = shared.obtain<PreviousValues>("", size);
    }
  }

  void send(Request& request) override {
    if (request.invites_fill && request.caller != nullptr) {
      read(request);
    } else if (request.writes() && (fleet_ || early_refresh_ || settings_.drop_stale_fills)) {
      write(request);
    } else {
      inner_.send(request);
    }
  }

 private:
  static constexpr Duration first_poll = 2ms;
  static constexpr Duration longest_poll = 25ms;
  static constexpr int looks_per_wait = 8;
  // Behind a slow server, writes to other keys change a version in almost every round trip.
  static constexpr int most_second_looks = 3;
  static constexpr std::size_t most_holdings_kept = 64;

  void read(Request& request) {
    Gate::hold(request);
    send_then(inner_, request,
              [this, version = host_.shared.versions.of(request.key_hash)](Request& answered) {
                if (answered.reply.outcome == Outcome::hit && !previous_ && !early_refresh_)
                  return answered.complete();
                finish_read(answered, version);
              });
  }

  // `version` is the key's from before the read.
  Job finish_read(Request& request, std::uint64_t version) {
    bool fill_awaited = true;
    if (request.reply.outcome == Outcome::miss) {
      fill_awaited = co_await await_fill(request, version);
    } else if (request.reply.outcome == Outcome::hit) {
      if (previous_ && request.cacheable) previous_->keep(pool_name_hash_, request, loop_.now());
      if (early_refresh_ && dialect_.reads_plain_value(request) && early_refresh_->due(request))
        co_await refresh(request);
    }
    // A remembered miss would let the whole stampede through.
    if (request.reply.outcome == Outcome::miss && fill_awaited) request.cacheable = false;
    request.complete();
  }

  // Leaves the final reply in the request, and says whether later misses of the key must come here too.
  Task<bool> await_fill(Request& request, std::uint64_t version) {
    const std::uint64_t key = lease_key(pool_, request);
    const TimePoint deadline = loop_.now() + settings_.wait;
    bool waited = false;
    int second_looks = most_second_looks;
    while (request.reply.outcome == Outcome::miss) {
      const Leases::Answer answer = leases_->claim(key, loop_.now(), settings_.wait);
      const bool may_wait = loop_.now() < deadline && !loop_.stopping() && !no_room_for(request);
      if (may_wait && version != host_.shared.versions.of(request.key_hash) && second_looks-- > 0) {
        // The fill may have come between the miss and the claim.
        if (answer.claim == Leases::Claim::granted) leases_->end(key);
      } else if (answer.claim == Leases::Claim::granted) {
        const bool unheard = fleet_ && no_room_for(request);
        if (fleet_ && !unheard) co_await contend_in_fleet(request, key, deadline);
        if (request.reply.outcome == Outcome::miss) grant(request, key);
        // With no lease on the server, another proxy's delete would go unnoticed.
        if (unheard && settings_.drop_stale_fills) leases_->revoke(key, loop_.now());
        co_return true;
      } else if (answer.claim == Leases::Claim::taken && serve_previous(request)) {
        co_return true;
      } else if (answer.claim == Leases::Claim::useless || !may_wait || holds_lease(*request.caller)) {
        passed_.add();
        expect_fill(key);
        co_return answer.claim != Leases::Claim::useless || settings_.drop_stale_fills;
      } else {
        if (!std::exchange(waited, true)) waited_.add();
        // In a fleet the holder's fill may pass through another proxy, which wakes nobody here.
        const TimePoint look_again =
            fleet_ ? loop_.now() + Duration(settings_.wait) / looks_per_wait : deadline;
        const TimePoint until = std::min({answer.expires, deadline, look_again});
        co_await park(request, key, until);
      }
      version = host_.shared.versions.of(request.key_hash);
      co_await Ask(inner_, request);
    }
    // A fill that went another way has not ended the lease, which would then count as never filled.
    if (waited && request.reply.outcome == Outcome::hit) leases_->end(key);
    co_return true;
  }

  // This proxy's holder stands for all its readers, and polls while another proxy fills.
  Task<bool> contend_in_fleet(Request& request, std::uint64_t key, TimePoint deadline) {
    bool won = false;
    for (Duration pause = first_poll; !won && request.reply.outcome == Outcome::miss;
         pause = std::min(2 * pause, longest_poll)) {
      won = co_await fleet_->take(request);
      if (!won) {
        if (serve_previous(request)) break;
        if (loop_.now() >= deadline || loop_.stopping() || holds_lease(*request.caller)) co_return false;
        co_await park(request, key, std::min(loop_.now() + pause, deadline));
      }
      // Even a winner looks again: the lease may have been free because the fill has just been made.
      co_await Ask(inner_, request);
    }
    if (request.reply.outcome == Outcome::miss) co_return won;
    leases_->end(key);
    if (won) co_await fleet_->release(request);
    co_return false;
  }

  Task<bool> refresh(Request& request) {
    const std::uint64_t key = lease_key(pool_, request);
    if (leases_->claim(key, loop_.now(), settings_.wait).claim != Leases::Claim::granted) co_return false;
    early_refresh_->forget(request);
    bool won = true;
    if (fleet_) won = co_await fleet_->take(request);
    if (!won) {
      leases_->end(key);
      co_return false;
    }
    refreshed_.add();
    request.reply = *dialect_.miss(request);
    grant(request, key);
    co_return true;
  }

  Task<bool> park(const Request& request, std::uint64_t key, TimePoint until) {
    const auto sleeper = std::make_shared<Sleeper>(loop_);
    if (!leases_->join(key, loop_.now(), *sleeper)) co_return false;
    LeaseHolding& holding = holding_of(*request.caller);
    holding.parked.push_back(sleeper.get());
    co_await sleeper->until(until);
    std::erase(holding.parked, sleeper.get());
    leases_->leave(key, *sleeper);
    co_return true;
  }

  void grant(const Request& request, std::uint64_t key) {
    granted_.add();
    expect_fill(key);
    LeaseHolding& holding = holding_of(*request.caller);
    if (holding.keys.size() == most_holdings_kept) holding.keys.clear();
    holding.keys.push_back(key);
    for (Sleeper* sleeper : std::exchange(holding.parked, {})) sleeper->wake_soon();
  }

  void expect_fill(std::uint64_t key) {
    if (early_refresh_ || settings_.drop_stale_fills || fleet_) {
      leases_->expect_fill(key, loop_.now(), loop_.now() + settings_.wait);
    }
  }

  bool holds_lease(Caller& caller) {
    auto& keys = holding_of(caller).keys;
    while (!keys.empty() && !leases_->running(keys.back(), loop_.now())) keys.pop_back();
    return !keys.empty();
  }

  static LeaseHolding& holding_of(Caller& caller) {
    if (!caller.leases) caller.leases = std::make_shared<LeaseHolding>();
    return *caller.leases;
  }

  bool serve_previous(Request& request) {
    if (!previous_ || !request.cacheable) return false;
    auto reply = previous_->recall(pool_name_hash_, request, loop_.now() - settings_.serve_stale);
    if (!reply) return false;
    served_stale_.add();
    request.reply = *std::move(reply);
    request.cacheable = false;
    return true;
  }

  Job write(Request& request) {
    const std::uint64_t key = lease_key(pool_, request);
    const bool guarded = settings_.drop_stale_fills;
    const bool revokes = guarded && may_remove(request);
    // A write that cannot be dropped must not pass for the fill, or the stale one would get in behind it.
    const bool may_fill = guarded ? request.kind == Kind::store
                                  : request.kind != Kind::remove && request.notice != Notice::before;
    Leases::Fill fill = may_fill ? leases_->take_fill(key, loop_.now()) : Leases::Fill();
    if (fill.took && early_refresh_) early_refresh_->observe_rebuild(*fill.took);
    if (fleet_ && guarded && (revokes || fill.took)) {
      co_await Gate::turn(request);
      if (revokes) {
        co_await fleet_->revoke(request);
      } else if (!fill.stale) {
        fill.stale = co_await fleet_->revoked(request);
      }
    }
    if (guarded && fill.stale) {
      dropped_.add();
      co_await Gate::turn(request);
      Request removal = dialect_.remove(request, request.key);
      co_await Ask(inner_, removal);
      request.reply = removal.reply.succeeded() ? dialect_.acknowledgement(request) : removal.reply;
    } else {
      co_await Ask(inner_, request);
    }
    if (fleet_ && fill.took) co_await fleet_->release(request);
    request.complete();
  }

  const config::Coalesce& settings_;
  std::shared_ptr<Leases> leases_;
  std::optional<FleetLease> fleet_;
  std::unique_ptr<EarlyRefresh> early_refresh_;
  std::shared_ptr<PreviousValues> previous_;
  const std::uint64_t pool_name_hash_ = hash_key(pool_.plan().settings->name);
  Counter& granted_ = counter("lease_granted");
  Counter& waited_ = counter("waited");
  Counter& passed_ = counter("missed_without_lease");
  Counter& dropped_ = counter("stale_fill_dropped");
  Counter& refreshed_ = counter("refreshed_early");
  Counter& served_stale_ = counter("served_stale");
};

}  // namespace

std::unique_ptr<Policy> make_coalesce(const Site& site) {
  const auto& settings = site.route.settings->coalesce;
  return settings ? std::make_unique<Coalesce>(site, *settings) : nullptr;
}

}  // namespace sluice::routing
