// warm_up and resize_window: a key that its owner lacks is copied from a server that had it before.
//
// Reads   that miss have the key copied, and are asked again.
// Writes  delete the key from every source first, or journal it there, so that a source holds the present
//         value or none. A write that builds on the old value has the key copied before that.
#include <algorithm>

#include "routing/core/ask.h"
#include "routing/policies/key_copier.h"
#include "routing/policies/policies.h"
#include "routing/policies/signature.h"
#include "routing/policies/token_mask.h"

namespace sluice::routing {
namespace {

class WarmUp final : public Policy {
 public:
  WarmUp(const Site& site, WarmSources sources)
      : Policy(site, site.route.settings->warm_up ? "warm_up" : "resize_window"),
        settings_(*site.route.settings),
        sources_(std::move(sources)),
        journaling_(router_, dialect_, counter("journal_refusal")),
        copier_(site, journaling_,
                {counter("copied"), counter("not_found"), counter("source_failed"), counter("copy_failed"),
                 counter("copy_taken_back")}) {}

  void send(Request& request) override {
    if (request.notice >= Notice::after) return inner_.send(request);
    Sources sources = sources_.of(request.key);
    if (sources.empty()) return inner_.send(request);
    serve(request, std::move(sources));
  }

 private:
  using Sources = WarmSources::List;

  // What came of clearing the way for a request.
  struct Cleared {
    std::optional<Reply> refusal;  // the request must not go on
    std::optional<Reply> removal;  // a source's answer to the client's delete, if it alone had the key
  };

  Job serve(Request& request, Sources sources) {
    // `replicas` masks tokens itself.
    const Server* owner =
        request.carries_token && !settings_.replicas ? pool_.locate(request.key).server : nullptr;
    const std::uint64_t mask = owner == nullptr ? 0 : token_mask(*owner);
    if (mask != 0) dialect_.flip_request_token(request, mask);
    Cleared cleared;
    bool ask = true;
    if (request.writes() || request.notice == Notice::before) {
      co_await Gate::turn(request);
      cleared = co_await prepare(request, sources);
    } else {
      Gate::hold(request);
      const std::uint64_t version = host_.shared.versions.of(request.key_hash);
      co_await Ask(inner_, request);
      ask = dialect_.may_be_absent(request);
      if (ask && no_room_for(request)) {
        shed_.add();
      } else if (ask) {
        co_await copier_.fetch(request, sources, request.invites_fill && dialect_.reads_plain_value(request));
      }
      // Every copy raises the version, whoever made it.
      ask = ask && version != host_.shared.versions.of(request.key_hash);
    }
    request.replica_allowed = false;  // a replica may not have the copy yet
    if (ask && !cleared.refusal) co_await Ask(inner_, request);
    if (cleared.refusal) request.reply = *std::move(cleared.refusal);
    if (cleared.removal && request.reply.outcome == Outcome::miss)
      request.reply = *std::move(cleared.removal);
    if (mask != 0) dialect_.flip_reply_token(request, mask);
    request.complete();
  }

  Task<Cleared> prepare(const Request& request, const Sources& sources) {
    if (request.notice == Notice::before || (request.kind == Kind::update && !request.fill)) {
      const FillGuard::Result fetched = co_await copier_.fetch(request, sources, false);
      if (fetched.outcome == Outcome::miss) co_return Cleared();
      const bool has_stand_in = settings_.failover || settings_.replicas;
      if (fetched.outcome == Outcome::error || (fetched.outcome != Outcome::hit && !has_stand_in)) {
        co_return Cleared{fetched.text.empty() ? stopping()
                                               : Reply{Outcome::error, Bytes::copy(fetched.text)}};
      }
    }
    if (!request.writes()) co_return Cleared();
    co_return co_await remove_from_sources(request, sources);
  }

  // After this no source has the key, so the write itself cannot race a copy.
  Task<Cleared> remove_from_sources(const Request& write, const Sources& sources) {
    const FillGuard::Write guarded(host_.shared.warming, key_identity(write));
    const bool may_send = co_await guarded.wait(loop_);
    if (!may_send) co_return Cleared{stopping()};
    const Request subject = KeyCopier::subject_of(write);
    // A key that is on both must count for one delete alone, even when two meet.
    const bool is_delete = write.kind == Kind::remove && write.notice == Notice::none;
    Request probe = dialect_.ask_lifetime(subject);
    if (is_delete) co_await Ask(copier_.owner_of(subject), probe);

    Vector<Request> removals(sources.size(),
                             is_delete ? write.duplicate() : dialect_.remove(subject, write.key));
    Together together;
    for (std::size_t index = 0; index < sources.size(); ++index) {
      if (sources[index].in_force(loop_.now())) together.send(*sources[index].pool, removals[index]);
    }
    co_await together.replies();

    Cleared cleared;
    bool missed = false;
    for (std::size_t index = 0; index < sources.size() && !cleared.refusal; ++index) {
      const auto& [pool, server] = sources[index];
      if (removals[index].reply.succeeded() || !sources[index].in_force(loop_.now())) continue;
      journaled_.add();
      cleared.refusal = server == nullptr ? removals[index].reply
                                          : journaling_.go_on_without(*pool, *server, removals[index], false);
      missed = !cleared.refusal;
    }
    const auto taken =
        std::ranges::find(removals, Outcome::hit, [](const Request& sent) { return sent.reply.outcome; });
    const bool any_taken = taken != removals.end();
    if (missed || any_taken) co_await copier_.leave_mark(subject, missed);
    if (is_delete && any_taken && probe.reply.outcome != Outcome::hit)
      cleared.removal = std::move(taken->reply);
    co_return cleared;
  }

  [[nodiscard]] Reply stopping() const { return dialect_.refusal("the proxy is stopping"); }

  const config::Route& settings_;
  const WarmSources sources_;
  Journaling journaling_;
  KeyCopier copier_;
  Counter& journaled_ = counter("delete_journaled");
  Counter& shed_ = counter("copy_shed");
};

}  // namespace

std::unique_ptr<Policy> make_warm_up(const Site& site) {
  WarmSources sources(site);
  return sources.empty() ? nullptr : std::make_unique<WarmUp>(site, std::move(sources));
}

}  // namespace sluice::routing
