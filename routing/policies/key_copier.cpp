#include "routing/policies/key_copier.h"

#include "routing/core/ask.h"
#include "routing/policies/signature.h"
#include "routing/policies/ttl.h"

namespace sluice::routing {
namespace {

// A copy that has taken half of this cannot count on finding the mark.
constexpr Duration moved_mark_life = 5s;
// Other proxies know nothing of this one's journal, and may reach the source before it is replayed.
constexpr std::string_view missed_mark = "missed";
constexpr Duration missed_mark_life = 1h;

}  // namespace

KeyCopier::KeyCopier(const Site& site, const Journaling& journaling, Counters counters)
    : site_(site),
      settings_(*site.route.settings),
      dialect_(site.pool.dialect()),
      host_(site.router.host()),
      journaling_(journaling),
      counters_(counters) {}

Task<FillGuard::Result> KeyCopier::fetch(const Request& request, const WarmSources::List& sources,
                                         bool known_absent) {
  FillGuard::Fill fill(host_.shared.warming, key_identity(request),
                       settings_.pool + '\n' + std::string(request.key.view()), FillGuard::OnWrite::wait);
  const bool ready = co_await fill.wait(host_.loop);
  if (!ready) co_return FillGuard::Result();
  if (fill.leads()) {
    const Reply reply = co_await copy(fill, subject_of(request), sources, known_absent);
    fill.result() = {reply.outcome, std::string(reply.succeeded() ? "" : reply.bytes.view())};
  }
  co_return fill.result();
}

Task<Reply> KeyCopier::copy(FillGuard::Fill& fill, Request subject, const WarmSources::List& sources,
                            bool known_absent) {
  Pool& owner = owner_of(subject);
  if (owner.servers().empty()) co_return owner.no_members();
  Request probe = dialect_.ask_lifetime(subject);
  if (!known_absent) {
    co_await Ask(owner, probe);
    if (probe.reply.outcome == Outcome::hit || probe.reply.server_failed()) co_return probe.reply;
  }
  Outcome outcome = Outcome::miss;
  for (const auto& source : sources) {
    if (!source.in_force(host_.loop.now())) continue;
    Move move{*source.pool, owner, host_.loop.now(), dialect_.export_key(subject)};
    const Reply& found = move.exported.reply;
    co_await Ask(move.source, move.exported);
    // Once a window has ended, writes no longer reach its servers.
    if (found.outcome == Outcome::miss || !source.in_force(host_.loop.now())) continue;
    outcome = Outcome::hit;
    if (!found.succeeded()) {
      counters_.source_failed.add();
      continue;
    }
    if (auto amends = dialect_.undo_export(move.exported)) co_await Ask(move.source, *amends);
    const Duration left = dialect_.exported_lifetime(found);
    if (left <= 0s) break;
    // The flush may be of other servers, so the key cannot be taken for gone.
    if (!fill.commit()) co_return dialect_.refusal("the key cannot be copied during a flush; try again");
    co_return co_await store(move, left);
  }
  counters_.not_found.add();
  co_return Reply{outcome};
}

Task<Reply> KeyCopier::store(const Move& move, Duration left) {
  if (settings_.warm_up && settings_.warm_up->ttl) left = std::min<Duration>(left, *settings_.warm_up->ttl);
  const ExpiryRule rule = draw_expiry_rule(settings_, host_.loop);
  Request import = dialect_.import_key(
      move.exported, rule.apply(left == Duration::max() ? std::nullopt : std::optional(left)),
      rule.unix_time);
  Request mark = dialect_.get(import, mark_name(import));
  Together together;
  together.send(move.owner, import);
  together.send(move.owner, mark);
  co_await together.replies();

  const bool stored = import.reply.outcome == Outcome::hit;
  const bool unmarked =
      mark.reply.outcome == Outcome::miss && host_.loop.now() - move.began < moved_mark_life / 2;
  if (stored && !unmarked) co_await take_back_if_outdated(move, mark.reply);
  if (import.reply.outcome == Outcome::unknown)
    journaling_.add(*move.owner.locate(import.key).server, import, true);
  host_.shared.versions.raise(import.key_hash);
  if (stored) counters_.copied.add();
  if (import.reply.succeeded()) co_return Reply{Outcome::hit};
  counters_.copy_failed.add();
  co_return import.reply;
}

// A plain mark may be from an earlier move of the key, so then the source has the last word.
Task<bool> KeyCopier::take_back_if_outdated(const Move& move, const Reply& mark) {
  const bool source_missed_it = mark.outcome == Outcome::hit && dialect_.value(mark).view() == missed_mark;
  Request probe = dialect_.ask_lifetime(move.exported);
  if (!source_missed_it) {
    co_await Ask(move.source, probe);
    if (probe.reply.outcome == Outcome::hit) co_return false;
  }
  counters_.taken_back.add();
  Request removal = dialect_.remove(probe, probe.key);
  co_await Ask(move.owner, removal);
  if (!removal.reply.succeeded()) journaling_.add(*move.owner.locate(removal.key).server, removal, true);
  co_return true;
}

Task<bool> KeyCopier::leave_mark(const Request& subject, bool source_missed_it) const {
  Request mark = dialect_.put(subject, mark_name(subject), source_missed_it ? missed_mark : "",
                              source_missed_it ? missed_mark_life : moved_mark_life, Condition::always);
  co_await Ask(owner_of(subject), mark);
  co_return mark.reply.succeeded();
}

Pool& KeyCopier::owner_of(const Request& subject) const {
  if (!settings_.replicas) return site_.pool;
  const Shard serving = site_.below->locate(subject.key, subject.lane);
  for (const auto& name : settings_.replicas->pools) {
    if (Pool& pool = site_.router.pool(name); pool.locate(subject.key) == serving) return pool;
  }
  return site_.pool;
}

}  // namespace sluice::routing
