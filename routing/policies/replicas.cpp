// replicas: keeps the same keys in several pools.
//
// Reads   go to the first pool that can answer, in the order given. A key that is absent there may have
//         been updated, so the home pool is asked too.
// Writes  that replace or remove a whole value go to every pool. Any other runs on the home pool, and the
//         key is then deleted from the rest.
// The home does not depend on the reading order, so all proxies share a counter and grant a lock once.
// A server that missed a write has the key journaled, and forgets it before it is asked again. A store that
// may yet land on one is not acknowledged: only this proxy would know to keep away from that server.
#include <algorithm>

#include "routing/core/ask.h"
#include "routing/policies/journaling.h"
#include "routing/policies/policies.h"
#include "routing/policies/token_mask.h"
#include "routing/policies/write_race.h"

namespace sluice::routing {
namespace {

class Replicas final : public Policy {
 public:
  explicit Replicas(const Site& site)
      : Policy(site, "replicas"),
        races_(host_.shared.registry.obtain<WriteRace::Table>("")),
        journaling_(router_, dialect_, counter("journal_refusal")) {
    const config::Route& route = *site.route.settings;
    for (const auto name : update_order(route)) pools_.push_back(&router_.pool(name));
    for (const auto name : pools_with_values(route)) reading_order_.push_back(&router_.pool(name));
    for (const Pool* pool : pools_) Journaling::prepare(*pool);
  }

  void send(Request& request) override {
    if (request.writes()) {
      write(request);
    } else {
      read(request);
    }
  }

  [[nodiscard]] Shard locate(std::string_view key, Lane lane) const override {
    const Request subject{.key = Bytes::copy(key), .lane = lane};
    for (const Pool* pool : pools_) {
      const Shard shard = pool->locate(key);
      if (shard.server != nullptr && shard.server->state().admits(subject)) return shard;
    }
    return pool_.locate(key);
  }

 private:
  // One pool's part in a write.
  struct Leg {
    Pool* pool;
    Server* server;
    Request request;
    [[nodiscard]] bool in_doubt() const { return request.reply.outcome == Outcome::unknown; }
  };
  using Legs = Vector<Leg>;

  Job read(Request& request) {
    // A token is good only where the update that brings it back will run.
    const bool for_update = request.carries_token || request.notice != Notice::none;
    const Pool* answered = co_await ask_in_turn(request, for_update ? pools_ : reading_order_, nullptr);
    if (!for_update && answered != nullptr && answered != pools_.front() && dialect_.may_be_absent(request)) {
      co_await ask_in_turn(request, pools_, answered);
    }
    if (request.reply.outcome == Outcome::error && request.reply.bytes.empty())
      request.reply = pool_.no_members();
    request.complete();
  }

  // Gives the pool that answered, if any. On coming to `asked`, it lets that pool's reply stand.
  Task<const Pool*> ask_in_turn(Request& request, const std::vector<Pool*>& order, const Pool* asked) {
    for (Pool* pool : order) {
      if (pool == asked) break;
      Server* server = pool->locate(request.key).server;
      if (server == nullptr) continue;
      Request copy = copy_for(*server, request);
      co_await Ask(*pool, copy);
      if (copy.reply.server_failed() && asked != nullptr) continue;
      request.reply = reply_from(*server, copy);
      request.cacheable = copy.cacheable;
      if (request.reply.server_failed()) continue;
      if (pool != &pool_) read_elsewhere_.add();
      co_return pool;
    }
    co_return nullptr;
  }

  Job write(Request& request) {
    co_await Gate::turn(request);
    Reply reply = co_await write_everywhere(request);
    request.complete(std::move(reply));
  }

  Task<Reply> write_everywhere(const Request& request) {
    const WriteRace race(*races_, request, host_.index);
    Legs legs;
    for (Pool* pool : pools_) {
      Server* server = pool->locate(request.key).server;
      // A server that is not known yet could not be told later what it missed.
      if (server == nullptr) co_return pool->no_members();
      legs.push_back({pool, server, {}});
    }
    if (request.notice >= Notice::after) co_return co_await follow_command(request, legs);

    // A full journal must refuse the write before any pool has taken it.
    const auto away = [&](const Leg& leg) { return !leg.server->state().admits(request); };
    if (!request.fill && !std::ranges::all_of(legs, away)) {
      for (const Leg& leg : legs) {
        if (!away(leg)) continue;
        if (auto refusal = journaling_.go_on_without(*leg.pool, *leg.server, request, false))
          co_return *refusal;
      }
    }
    const bool whole = request.notice == Notice::none && (request.kind != Kind::update || request.fill);
    if (!whole) co_return co_await update(request, legs);
    co_return co_await replace(request, legs, race);
  }

  Task<Reply> replace(const Request& request, Legs& legs, const WriteRace& race) {
    Together together;
    for (Leg& leg : legs) together.send(*leg.pool, leg.request = copy_for(*leg.server, request));
    co_await together.replies();
    const auto first =
        std::ranges::find_if(legs, [](const Leg& leg) { return leg.request.reply.succeeded(); });
    const bool taken = first != legs.end();
    std::optional<Reply> refusal = journal_failures(request, legs, taken && !request.fill);
    if (!refusal && taken && request.kind == Kind::store && race.contested()) {
      raced_.add();
      refusal = co_await remove_from_rest(request, legs, first->server);
    }
    if (refusal) co_return *refusal;
    const auto in_doubt = std::ranges::find_if(legs, &Leg::in_doubt);
    // A late removal costs a miss, and the proxy's own stores promise nothing to anyone.
    if (in_doubt != legs.end() && request.kind == Kind::store && request.caller != nullptr)
      co_return in_doubt->request.reply;
    if (taken) co_return reply_from(*first->server, first->request);
    const auto reached = std::ranges::find_if(
        legs, [](const Leg& leg) { return leg.request.reply.outcome != Outcome::unreached; });
    co_return (reached == legs.end() ? legs.front() : *reached).request.reply;
  }

  Task<Reply> update(const Request& request, Legs& legs) {
    Reply reply;
    for (const Leg& leg : legs) {
      Request copy = copy_for(*leg.server, request);
      co_await Ask(*leg.pool, copy);
      reply = reply_from(*leg.server, copy);
      // A pool that no journal can cover would keep its value, beside one that was built on nothing.
      if (reply.outcome == Outcome::unreached && fails_over_itself(*leg.pool->plan().settings)) break;
      if (reply.outcome == Outcome::unreached) continue;
      if (request.notice == Notice::before) break;
      if (reply.outcome == Outcome::unknown) journaling_.go_on_without(*leg.pool, *leg.server, request, true);
      // Even an error may follow a change, as a script's does.
      const std::optional<Reply> refusal = co_await remove_from_rest(request, legs, leg.server);
      co_return refusal.value_or(reply);
    }
    co_return reply;
  }

  // The notice may carry commands of its own, which belong where the announced one ran.
  Task<Reply> follow_command(const Request& notice, Legs& legs) {
    const Server* keeper = nullptr;
    for (const Leg& leg : legs) {
      if (leg.server != notice.noticed_server) continue;
      keeper = leg.server;
      Request copy = notice.duplicate();
      co_await Ask(*leg.pool, copy);
      if (notice.notice == Notice::after_failure || copy.reply.server_failed()) {
        journaling_.go_on_without(*leg.pool, *leg.server, notice, true);
      }
    }
    const std::optional<Reply> refusal = co_await remove_from_rest(notice, legs, keeper);
    co_return refusal.value_or(Reply{Outcome::hit});
  }

  Task<std::optional<Reply>> remove_from_rest(const Request& subject, const Legs& legs,
                                              const Server* keeper) {
    Legs rest;
    for (const Leg& leg : legs) {
      if (leg.server != keeper) rest.push_back({leg.pool, leg.server, dialect_.remove(subject, subject.key)});
    }
    Together together;
    for (Leg& leg : rest) together.send(*leg.pool, leg.request);
    co_await together.replies();
    co_return journal_failures(subject, rest, true);
  }

  // A write that may yet land is journaled in any case; one that did not, when the key `changed` elsewhere.
  std::optional<Reply> journal_failures(const Request& write, const Legs& legs, bool changed) {
    std::optional<Reply> refusal;
    for (const Leg& leg : legs) {
      if (leg.request.reply.succeeded() || !(changed || leg.in_doubt())) continue;
      journaled_.add();
      if (auto refused = journaling_.go_on_without(*leg.pool, *leg.server, write, leg.in_doubt()))
        refusal = std::move(refused);
    }
    return refusal;
  }

  [[nodiscard]] Request copy_for(const Server& server, const Request& request) const {
    Request copy = request.duplicate();
    if (copy.carries_token) dialect_.flip_request_token(copy, token_mask(server));
    return copy;
  }

  [[nodiscard]] Reply reply_from(const Server& server, Request& copy) const {
    if (copy.carries_token) dialect_.flip_reply_token(copy, token_mask(server));
    return std::move(copy.reply);
  }

  std::vector<Pool*> pools_;  // in the order in which updates try them
  std::vector<Pool*> reading_order_;
  std::shared_ptr<WriteRace::Table> races_;
  Journaling journaling_;
  Counter& read_elsewhere_ = counter("read_elsewhere");
  Counter& journaled_ = counter("write_missed");
  Counter& raced_ = counter("write_raced");
};

}  // namespace

std::unique_ptr<Policy> make_replicas(const Site& site) {
  return site.route.settings->replicas ? std::make_unique<Replicas>(site) : nullptr;
}

}  // namespace sluice::routing
