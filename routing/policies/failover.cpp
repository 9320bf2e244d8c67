// failover: a key that its server cannot serve lives in the gutter pool for a short while.
//
// Reads   come from the gutter, or miss. The first read of a key deletes whatever was left there.
// Writes  are journaled, so that the server forgets the key before it is asked again. Stores and removals
//         then go to the gutter. Any other write would build on a value that is not there, so it fails.
// A write that may have reached the server or the gutter is journaled there and fails; it is never sent
// twice.
#include <algorithm>

#include "config/values.h"
#include "routing/core/ask.h"
#include "routing/core/task.h"
#include "routing/policies/gutter_marks.h"
#include "routing/policies/journaling.h"
#include "routing/policies/policies.h"
#include "routing/policies/signature.h"

namespace sluice::routing {
namespace {

class Failover final : public Policy {
 public:
  Failover(const Site& site, const config::Failover& settings)
      : Policy(site, "failover"),
        settings_(settings),
        gutter_(settings.gutter.empty() ? nullptr : &router_.pool(settings.gutter)),
        journaling_(router_, dialect_, counter("journal_refusal")) {
    Journaling::prepare(pool_);
    if (gutter_ != nullptr) Journaling::prepare(*gutter_);
  }

  void send(Request& request) override {
    send_then(inner_, request, [this](Request& answered) { on_reply(answered); });
  }

 private:
  // Far above any real token, and low enough for clients that hold tokens as doubles.
  static constexpr std::uint64_t gutter_token_bit = std::uint64_t{1} << 52;

  void on_reply(Request& request) {
    const bool in_doubt = request.notice == Notice::after_failure && request.reply.succeeded();
    if (request.reply.server_failed() || in_doubt) {
      stand_in(request);
    } else {
      request.complete();
    }
  }

  Job stand_in(Request& request) {
    co_await Gate::turn(request);
    Server& owner = *pool_.locate(request.key).server;
    Reply reply = request.reply;
    if (request.writes()) {
      reply = co_await write(request, owner);
    } else if (request.notice == Notice::none) {
      reply = co_await read(request, owner);
    }
    request.complete(std::move(reply));
  }

  Task<Reply> read(Request& request, Server& owner) {
    Reply failure = request.reply;
    GutterMarks& marks = marks_of(owner);
    const auto moment = marks.now(owner.state().journal->epoch(), key_identity(request));
    if (gutter_ != nullptr && has_left(owner, request) && !no_room_for(request)) {
      const bool usable = co_await make_usable(request, marks, moment);
      if (usable) {
        Reply reply = co_await ask_gutter(request);
        if (!reply.server_failed()) co_return reply;
      }
    }
    missed_.add();
    co_return dialect_.miss(request).value_or(std::move(failure));
  }

  Task<Reply> write(Request& request, Server& owner) {
    Reply failure = request.reply;
    const bool already_sent = request.notice >= Notice::after;
    const bool may_have_landed = already_sent || failure.outcome == Outcome::unknown;
    GutterMarks& marks = marks_of(owner);
    const auto moment = marks.now(owner.state().journal->epoch(), key_identity(request));
    const std::optional<Reply> refusal = journaling_.add(owner, request, may_have_landed);
    if (refusal) co_return *refusal;

    const bool whole = request.kind != Kind::update;
    const bool sendable = !may_have_landed && request.notice == Notice::none;
    if (gutter_ != nullptr && sendable &&
        (whole || request.fill || settings_.writes == config::Failover::Writes::all)) {
      bool usable = true;
      if (!whole) usable = co_await make_usable(request, marks, moment);
      if (usable) {
        Reply reply = co_await ask_gutter(request);
        if (whole && reply.succeeded() && router_.settled()) marks.mark(moment, key_identity(request));
        if (!reply.succeeded()) marks.spoil(key_identity(request));
        if (reply.outcome == Outcome::unknown)
          journaling_.add(*gutter_->locate(request.key).server, request, true);
        if (reply.outcome != Outcome::unreached) co_return reply;
        failure = std::move(reply);
      }
    }
    marks.spoil(key_identity(request));
    // Other proxies may be reading the key from the gutter.
    if (gutter_ != nullptr) co_await remove_from_gutter(request);
    if (already_sent) co_return Reply{Outcome::hit};
    (sendable && whole ? dropped_ : refused_).add();
    co_return sendable&& whole ? dialect_.acknowledgement(request) : failure;
  }

  Task<bool> make_usable(const Request& request, GutterMarks& marks, GutterMarks::Moment moment) {
    const bool settled = router_.settled();
    if (settled && marks.marked(moment, key_identity(request))) co_return true;
    const bool removed = co_await remove_from_gutter(request);
    if (removed && settled) marks.mark(moment, key_identity(request));
    co_return removed;
  }

  Task<bool> remove_from_gutter(const Request& request) {
    Request removal = dialect_.remove(request, request.key);
    co_await Ask(*gutter_, removal);
    co_return removal.reply.succeeded();
  }

  Task<Reply> ask_gutter(const Request& request) {
    diverted_.add();
    Request diverted = request.duplicate();
    if (request.writes())
      dialect_.limit_expiry(diverted, {.max = settings_.ttl, .unix_time = loop_.unix_time()});
    if (request.carries_token) dialect_.flip_request_token(diverted, gutter_token_bit);
    co_await Ask(*gutter_, diverted);
    if (request.carries_token) dialect_.flip_reply_token(diverted, gutter_token_bit);
    co_return diverted.reply;
  }

  // Until then, others still write the key on the server and not in the gutter. Each pool that lists a server
  // has its own verdict on it.
  bool has_left(const Server& owner, const Request& request) {
    auto& verdicts = verdicts_[&owner];
    if (verdicts.empty()) {
      for (const auto& [name, pool] : router_.plan().pools) {
        for (const auto& state : pool.states) {
          if (state->journal == owner.state().journal) verdicts.push_back(state.get());
        }
      }
    }
    return std::ranges::none_of(verdicts, [&](const ServerState* state) { return state->admits(request); });
  }

  GutterMarks& marks_of(const Server& owner) {
    auto& marks = marks_[&owner];
    if (!marks) {
      // A reload may move keys within the gutter, so each plan starts with no marks.
      const Plan& plan = router_.plan();
      marks = host_.shared.registry.obtain<GutterMarks>(
          std::to_string(plan.generation) + ' ' + config::canonical(owner.state().address),
          std::min(plan.table->limits.journal_keys, plan.budget.buffers / 256));
    }
    return *marks;
  }

  const config::Failover& settings_;
  Pool* gutter_;
  Journaling journaling_;
  std::map<const Server*, std::shared_ptr<GutterMarks>> marks_;
  std::map<const Server*, std::vector<const ServerState*>> verdicts_;
  Counter& diverted_ = counter("sent_to_gutter");
  Counter& missed_ = counter("read_missed");
  Counter& dropped_ = counter("write_dropped");
  Counter& refused_ = counter("write_failed");
};

}  // namespace

std::unique_ptr<Policy> make_failover(const Site& site) {
  const auto& settings = site.route.settings->failover;
  return settings ? std::make_unique<Failover>(site, *settings) : nullptr;
}

}  // namespace sluice::routing
