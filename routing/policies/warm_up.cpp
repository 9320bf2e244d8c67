// warm_up and resize_window: a key that its owner lacks is copied from a server that had it before.
//
// Reads   that miss have the key copied, and are asked again.
// Writes  delete the key from every source first, or journal it there, so that a source holds the present
//         value or none. A write that builds on the old value has the key copied before that.
#include "routing/core/ask.h"
#include "routing/policies/journaling.h"
#include "routing/policies/policies.h"
#include "routing/policies/signature.h"
#include "routing/policies/token_mask.h"
#include "routing/policies/ttl.h"
#include "routing/policies/warm_sources.h"

namespace sluice::routing {
namespace {

class WarmUp final : public Policy {
 public:
  WarmUp(const Site& site, WarmSources sources)
      : Policy(site, site.route.settings->warm_up ? "warm_up" : "resize_window"),
        settings_(*site.route.settings),
        sources_(std::move(sources)),
        guard_(host_.shared.warming),
        journaling_(router_, dialect_, counter("journal_refusal")) {}

  void send(Request& request) override {
    if (request.notice >= Notice::after) return inner_.send(request);
    Sources sources = sources_.of(request.key);
    if (sources.empty()) return inner_.send(request);
    serve(request, std::move(sources));
  }

 private:
  using Sources = WarmSources::List;

  Job serve(Request& request, Sources sources) {
    // `replicas` masks tokens itself.
    const Server* owner =
        request.carries_token && !settings_.replicas ? pool_.locate(request.key).server : nullptr;
    const std::uint64_t mask = owner == nullptr ? 0 : token_mask(*owner);
    if (mask != 0) dialect_.flip_request_token(request, mask);
    std::optional<Reply> refusal;
    bool ask = true;
    if (request.writes() || request.notice == Notice::before) {
      co_await Gate::turn(request);
      refusal = co_await prepare(request, sources);
    } else {
      Gate::hold(request);
      const std::uint64_t version = host_.shared.versions.of(request.key_hash);
      co_await Ask(inner_, request);
      ask = dialect_.may_be_absent(request);
      if (ask) co_await fetch(request, sources, request.invites_fill && dialect_.reads_plain_value(request));
      // Every copy raises the version, whoever made it.
      ask = ask && version != host_.shared.versions.of(request.key_hash);
    }
    request.replica_allowed = false;  // a replica may not have the copy yet
    if (ask && !refusal) co_await Ask(inner_, request);
    if (refusal) request.reply = *std::move(refusal);
    if (mask != 0) dialect_.flip_reply_token(request, mask);
    request.complete();
  }

  // Gives the error, if the request must not go on.
  Task<std::optional<Reply>> prepare(const Request& request, const Sources& sources) {
    if (request.notice == Notice::before || (request.kind == Kind::update && !request.fill)) {
      const FillGuard::Result fetched = co_await fetch(request, sources, false);
      if (fetched.outcome == Outcome::miss) co_return std::nullopt;
      const bool has_stand_in = settings_.failover || settings_.replicas;
      if (fetched.outcome == Outcome::error || (fetched.outcome != Outcome::hit && !has_stand_in)) {
        co_return fetched.text.empty() ? stopping() : Reply{Outcome::error, Bytes::copy(fetched.text)};
      }
    }
    if (!request.writes()) co_return std::nullopt;
    co_return co_await remove_from_sources(request, sources);
  }

  // After this no source has the key, so the write itself cannot race a copy.
  Task<std::optional<Reply>> remove_from_sources(const Request& write, const Sources& sources) {
    const FillGuard::Write guarded(guard_, key_identity(write));
    const bool may_send = co_await guarded.wait(loop_);
    if (!may_send) co_return stopping();
    Vector<Request> removals(sources.size(), dialect_.remove(subject_of(write), write.key));
    Together together;
    for (std::size_t index = 0; index < sources.size(); ++index) {
      if (sources[index].in_force(loop_.now())) together.send(*sources[index].pool, removals[index]);
    }
    co_await together.replies();
    for (std::size_t index = 0; index < sources.size(); ++index) {
      if (removals[index].reply.succeeded() || !sources[index].in_force(loop_.now())) continue;
      if (sources[index].server == nullptr) co_return removals[index].reply;
      journaled_.add();
      if (auto refusal = journaling_.add(*sources[index].server, write, false)) co_return refusal;
    }
    co_return std::nullopt;
  }

  // A miss when no source has the key, and a hit when nothing more can be copied. Any other outcome is the
  // owner's, and the text is its reply.
  Task<FillGuard::Result> fetch(const Request& request, const Sources& sources, bool known_absent) {
    FillGuard::Fill fill(guard_, key_identity(request),
                         settings_.pool + '\n' + std::string(request.key.view()), FillGuard::OnWrite::wait);
    const bool ready = co_await fill.wait(loop_);
    if (!ready) co_return FillGuard::Result();
    if (fill.leads()) {
      const Reply reply = co_await copy(fill, subject_of(request), sources, known_absent);
      fill.result() = {reply.outcome, std::string(reply.succeeded() ? "" : reply.bytes.view())};
    }
    co_return fill.result();
  }

  Task<Reply> copy(FillGuard::Fill& fill, Request subject, const Sources& sources, bool known_absent) {
    Pool& owner = serving_pool(subject);
    if (owner.servers().empty()) co_return owner.no_members();
    Request probe = dialect_.ask_lifetime(subject);
    if (!known_absent) {
      co_await Ask(owner, probe);
      if (probe.reply.outcome == Outcome::hit || probe.reply.server_failed()) co_return probe.reply;
    }
    Outcome outcome = Outcome::miss;
    for (const auto& source : sources) {
      if (!source.in_force(loop_.now())) continue;
      Request exported = dialect_.export_key(subject);
      co_await Ask(*source.pool, exported);
      // Once a window has ended, writes no longer reach its servers.
      if (exported.reply.outcome == Outcome::miss || !source.in_force(loop_.now())) continue;
      outcome = Outcome::hit;
      if (!exported.reply.succeeded()) {
        source_failed_.add();
        continue;
      }
      if (auto amends = dialect_.undo_export(exported)) co_await Ask(*source.pool, *amends);
      const Duration left = dialect_.exported_lifetime(exported.reply);
      if (left <= 0s || !fill.commit()) break;
      co_return co_await store(owner, exported, left);
    }
    not_found_.add();
    co_return Reply{outcome};
  }

  Task<Reply> store(Pool& owner, const Request& exported, Duration left) {
    if (settings_.warm_up && settings_.warm_up->ttl) left = std::min<Duration>(left, *settings_.warm_up->ttl);
    const ExpiryRule rule = draw_expiry_rule(settings_, loop_);
    Request import = dialect_.import_key(
        exported, rule.apply(left == Duration::max() ? std::nullopt : std::optional(left)), rule.unix_time);
    co_await Ask(owner, import);
    if (import.reply.outcome == Outcome::unknown)
      journaling_.add(*owner.locate(import.key).server, import, true);
    host_.shared.versions.raise(import.key_hash);
    if (import.reply.succeeded()) {
      if (import.reply.outcome == Outcome::hit) copied_.add();
      co_return Reply{Outcome::hit};
    }
    copy_failed_.add();
    co_return import.reply;
  }

  [[nodiscard]] Pool& serving_pool(const Request& subject) const {
    if (!settings_.replicas) return pool_;
    const Shard serving = locate(subject.key, subject.lane);
    for (const auto& name : settings_.replicas->pools) {
      if (router_.pool(name).locate(subject.key) == serving) return router_.pool(name);
    }
    return pool_;
  }

  // On the plainest connection that reaches the key.
  static Request subject_of(const Request& request) {
    return {.key = request.key, .lane = {.database = request.lane.database}, .key_hash = request.key_hash};
  }

  [[nodiscard]] Reply stopping() const { return dialect_.refusal("the proxy is stopping"); }

  const config::Route& settings_;
  const WarmSources sources_;
  FillGuard& guard_;
  Journaling journaling_;
  Counter& copied_ = counter("copied");
  Counter& not_found_ = counter("not_found");
  Counter& source_failed_ = counter("source_failed");
  Counter& copy_failed_ = counter("copy_failed");
  Counter& journaled_ = counter("delete_journaled");
};

}  // namespace

std::unique_ptr<Policy> make_warm_up(const Site& site) {
  WarmSources sources(site);
  return sources.empty() ? nullptr : std::make_unique<WarmUp>(site, std::move(sources));
}

}  // namespace sluice::routing
