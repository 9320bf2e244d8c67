// origin: loads a plain value that is missing over HTTP, stores it and answers with it.
//
// Reads   that miss one key together share one load. A hit late in a loaded value's life loads it afresh.
// Writes  pass; load_watch keeps them and the loads apart.
#include <fmt/format.h>

#include "routing/core/ask.h"
#include "routing/policies/journaling.h"
#include "routing/policies/load_notes.h"
#include "routing/policies/load_slots.h"
#include "routing/policies/policies.h"
#include "routing/policies/signature.h"
#include "routing/policies/ttl.h"

namespace sluice::routing {
namespace {

class Origin final : public Policy {
 public:
  explicit Origin(const Site& site)
      : Policy(site, "origin"),
        route_settings_(*site.route.settings),
        settings_(*route_settings_.origin),
        name_(fmt::format("{}\n{}\n{}\n", settings_.url, route_settings_.pool, site.route.handover)),
        name_hash_(hash_key(name_)),
        slots_(host_.registry.obtain<LoadSlots>(settings_.url, host_, settings_.url)),
        notes_(host_.shared.registry.obtain<LoadNotes>("")),
        journaling_(router_, dialect_, counter("journal_refusal")) {
    Journaling::prepare(pool_);
  }

  void send(Request& request) override {
    if (!request.invites_fill || !dialect_.reads_plain_value(request)) return inner_.send(request);
    read(request);
  }

 private:
  using Fill = FillGuard::Fill;
  using Result = FillGuard::Result;

  Job read(Request& request) {
    Gate::hold(request);
    co_await Ask(inner_, request);
    const std::uint64_t key = key_identity(request);
    if (request.reply.outcome == Outcome::hit) {
      if (notes_->claim_refresh(key, scope(), loop_.now())) refresh(subject_of(request));
    } else if (request.reply.outcome == Outcome::miss) {
      Reply reply = co_await answer_miss(request);
      request.reply = std::move(reply);
    }
    request.complete();
  }

  Task<Reply> answer_miss(Request& request) {
    if (notes_->known_absent(key_identity(request), scope(), loop_.now())) {
      known_absent_.add();
      co_return request.reply;
    }
    if (no_room_for(request)) {
      shed_.add();
      co_return dialect_.refusal("the origin was not asked: limits.memory has no room for more loads");
    }
    Fill fill = begin_fill(request);
    const bool ready = co_await fill.wait(loop_);
    if (!ready) co_return request.reply;
    if (fill.leads()) {
      Result loaded = co_await load_if_missing(fill, request);
      fill.result() = std::move(loaded);
    } else {
      shared_.add();
    }
    const Result& result = fill.result();
    if (result.outcome == Outcome::miss) co_return request.reply;
    if (result.outcome != Outcome::hit) co_return dialect_.refusal("the origin " + result.text);
    // Only the server knows a token, and the flags of a value that someone else stored.
    if (!request.cacheable || !result.loaded) {
      request.replica_allowed = false;
      co_await Ask(inner_, request);
      if (request.reply.outcome == Outcome::hit) co_return request.reply;
    }
    co_return dialect_.hit(request, result.text);
  }

  Task<Result> load_if_missing(Fill& fill, const Request& request) {
    // Since the miss, another load may have ended or a write have landed.
    const Request subject = subject_of(request);
    Request second_look = dialect_.get(subject, subject.key);
    co_await Ask(inner_, second_look);
    if (second_look.reply.outcome == Outcome::hit) {
      co_return Result{Outcome::hit, std::string(dialect_.value(second_look.reply).view())};
    }
    if (notes_->known_absent(key_identity(subject), scope(), loop_.now())) co_return Result{Outcome::miss};
    co_return co_await load(fill, subject, request.caller, LoadNote::Kind::loaded);
  }

  Job refresh(Request subject) {
    const Router::Hold hold(router_);
    // Under a name of its own, since it may give up and so leave a follower with no answer.
    Fill fill = begin_fill(subject, "refresh\n");
    if (!fill.leads()) co_return;
    const bool ready = co_await fill.wait(loop_);
    if (!ready) co_return;
    Request probe = dialect_.ask_lifetime(subject);
    co_await Ask(inner_, probe);
    // With a longer life than is left of ours, the value is one that was written elsewhere.
    const bool ours =
        probe.reply.outcome == Outcome::hit && dialect_.lifetime(probe.reply) <= settings_.ttl / 2;
    if (ours && notes_->has(key_identity(subject)))
      co_await load(fill, subject, nullptr, LoadNote::Kind::refreshed);
  }

  Task<Result> load(Fill& fill, const Request& subject, const Caller* client, LoadNote::Kind kind) {
    const bool has_slot = co_await slots_->take(client, settings_);
    if (!has_slot) {
      shed_.add();
      co_return Result{Outcome::error, "is busy with as many requests as its concurrency allows"};
    }
    Fetched fetched = co_await host_.web->fetch(settings_, subject.key);
    slots_->give_back(client);
    if (fetched.status == Fetched::not_found) {
      not_found_.add();
      if (fill.commit()) note(subject, {.expires_at = loop_.now() + settings_.negative_ttl});
      co_return Result{Outcome::miss};
    }
    if (fetched.status != Fetched::ok) {
      failed_.add();
      co_return Result{Outcome::error,
                       fetched.status == 0 ? fetched.body : fmt::format("answered {}", fetched.status)};
    }
    (kind == LoadNote::Kind::refreshed ? refreshed_ : loaded_).add();
    bool stored = false;
    if (fill.commit()) stored = co_await store(subject, fetched.body, kind);
    if (!stored) not_stored_.add();
    co_return Result{Outcome::hit, std::move(fetched.body), true};
  }

  Task<bool> store(const Request& subject, std::string_view value, LoadNote::Kind kind) {
    const Duration life =
        draw_expiry_rule(route_settings_, loop_).apply(settings_.ttl).value_or(settings_.ttl);
    const bool replaces = kind == LoadNote::Kind::refreshed;
    Request put =
        dialect_.put(subject, subject.key, value, life, replaces ? Condition::always : Condition::if_absent);
    put.fill = !replaces;
    // A server that counts whole seconds may let the value go up to one early.
    const Duration margin = std::min(std::max<Duration>(life / 5, 1500ms), life / 2);
    note(subject,
         {.kind = kind, .refresh_at = loop_.now() + life - margin, .expires_at = loop_.now() + life});
    co_await Ask(inner_, put);
    host_.shared.versions.raise(subject.key_hash);
    // `replicas` knows which of its servers that was, and has journaled it.
    if (put.reply.outcome == Outcome::unknown && !route_settings_.replicas)
      journaling_.add(*pool_.locate(subject.key).server, put, true);
    if (put.reply.outcome != Outcome::hit && !replaces) notes_->forget(key_identity(subject));
    co_return put.reply.outcome == Outcome::hit;
  }

  void note(const Request& subject, LoadNote added) {
    added.scope = scope();
    notes_->put(key_identity(subject), added, router_.plan().budget.buffers / 32, loop_.now());
  }

  [[nodiscard]] Fill begin_fill(const Request& request, const std::string& purpose = "miss\n") const {
    return {host_.shared.loading, key_identity(request), purpose + name_ + std::string(request.key.view()),
            FillGuard::OnWrite::cancel};
  }

  [[nodiscard]] std::uint64_t scope() const { return name_hash_ + host_.shared.versions.era(); }

  static Request subject_of(const Request& request) {
    return {.key = request.key, .lane = request.lane, .key_hash = request.key_hash};
  }

  const config::Route& route_settings_;
  const config::Origin& settings_;
  const std::string name_;
  const std::uint64_t name_hash_;
  std::shared_ptr<LoadSlots> slots_;
  std::shared_ptr<LoadNotes> notes_;
  Journaling journaling_;
  Counter& loaded_ = counter("loaded");
  Counter& refreshed_ = counter("refreshed");
  Counter& shared_ = counter("shared");
  Counter& not_found_ = counter("not_found");
  Counter& known_absent_ = counter("known_absent");
  Counter& shed_ = counter("shed");
  Counter& failed_ = counter("failed");
  Counter& not_stored_ = counter("not_stored");
};

}  // namespace

std::unique_ptr<Policy> make_origin(const Site& site) {
  return site.route.settings->origin ? std::make_unique<Origin>(site) : nullptr;
}

}  // namespace sluice::routing
