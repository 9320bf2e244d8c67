// shadow: copies the traffic of a share of the keys to another pool, and compares the two pools' answers.
//
// No client waits for the shadow. When it falls behind, copies are dropped.
// A write that cannot be repeated there (a script, a transaction, a compare-and-swap) becomes a delete.
#include "routing/core/ask.h"
#include "routing/core/router.h"
#include "routing/core/task.h"
#include "routing/policies/policies.h"

namespace sluice::routing {
namespace {

// Of all the routes of one worker.
struct ShadowBacklog {
  std::size_t bytes = 0;
};

// How one of the two pools did on the shadowed keys.
struct ShadowScore {
  Counter& hits;
  Counter& misses;
  Counter& errors;
  Counter& answered;
  Counter& microseconds;

  void add(const Request& request, Duration took) const {
    if (!request.reply.succeeded()) return errors.add();
    if (!request.writes()) (request.reply.outcome == Outcome::hit ? hits : misses).add();
    answered.add();
    microseconds.add(std::chrono::round<std::chrono::microseconds>(took).count());
  }
};

class Shadow final : public Policy {
 public:
  Shadow(const Site& site, const config::Shadow& settings)
      : Policy(site, "shadow"),
        shadow_(router_.pool(settings.pool)),
        share_(settings.percent / 100),
        backlog_(host_.registry.obtain<ShadowBacklog>("")),
        most_backlog_(
            std::min(router_.plan().budget.buffers / 16 / host_.shared.workers, 16 * config::mebibyte)) {}

  void send(Request& request) override {
    const bool chosen = static_cast<double>(request.key_hash >> 11) * 0x1p-53 < share_;
    if (!chosen || request.notice == Notice::before) return inner_.send(request);
    const bool repeatable =
        request.notice == Notice::none && !(request.kind == Kind::update && request.carries_token);
    copy(repeatable ? request.duplicate() : dialect_.remove(request, request.key));
    if (request.notice != Notice::none) return inner_.send(request);
    serve(request);
  }

 private:
  Job serve(Request& request) {
    const TimePoint start = loop_.now();
    co_await Ask(inner_, request);
    real_score_.add(request, loop_.now() - start);
    request.complete();
  }

  Job copy(Request request) {
    const std::size_t weight = request.bytes.footprint() + 4 * sizeof(Request);
    if (backlog_->bytes + weight > most_backlog_) {
      dropped_.add();
      co_return;
    }
    const Router::Hold hold(router_);
    const TimePoint start = loop_.now();
    backlog_->bytes += weight;
    co_await Ask(shadow_, request);
    backlog_->bytes -= weight;
    shadow_score_.add(request, loop_.now() - start);
  }

  Pool& shadow_;
  const double share_;
  std::shared_ptr<ShadowBacklog> backlog_;
  const std::size_t most_backlog_;
  Counter& dropped_ = counter("dropped");
  const ShadowScore real_score_{counter("real_hit"), counter("real_miss"), counter("real_error"),
                                counter("real_answered"), counter("real_microseconds")};
  const ShadowScore shadow_score_{counter("shadow_hit"), counter("shadow_miss"), counter("shadow_error"),
                                  counter("shadow_answered"), counter("shadow_microseconds")};
};

}  // namespace

std::unique_ptr<Policy> make_shadow(const Site& site) {
  const auto& settings = site.route.settings->shadow;
  return settings ? std::make_unique<Shadow>(site, *settings) : nullptr;
}

}  // namespace sluice::routing
