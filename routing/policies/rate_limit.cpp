// rate_limit: refuses the requests beyond a rate, which all workers draw on together. Each key counts as one.
#include <algorithm>
#include <atomic>

#include "routing/core/router.h"
#include "routing/policies/policies.h"

namespace sluice::routing {
namespace {

// A token bucket in one number: of the tokens earned since the start, those that were spent or overflowed.
class TokenBucket {
 public:
  TokenBucket(const config::RateLimit& limit, TimePoint start) : limit_(limit), start_(start) {}

  bool take(TimePoint now) {
    constexpr double rounding = 1e-3;
    const double earned =
        std::max(std::chrono::duration<double>(now - start_).count(), 0.0) * limit_.per_second;
    double gone = gone_.load(std::memory_order_relaxed);
    while (gone + 1 <= earned + limit_.burst + rounding) {
      if (gone_.compare_exchange_weak(gone, std::max(gone, earned) + 1, std::memory_order_relaxed))
        return true;
    }
    return false;
  }

 private:
  const config::RateLimit limit_;
  const TimePoint start_;
  std::atomic<double> gone_{0};
};

class RateLimit final : public Policy {
 public:
  RateLimit(const Site& site, const config::RateLimit& limit)
      : Policy(site, "rate_limit"),
        bucket_(host_.shared.registry.obtain<TokenBucket>(
            route_name() + '\n' + std::to_string(limit.per_second) + ' ' + std::to_string(limit.burst), limit,
            loop_.now())),
        refusal_(dialect_.refusal("over the route's rate_limit; try again later")) {}

  void send(Request& request) override {
    const bool exempt = request.notice > Notice::before || request.caller == nullptr;
    if (exempt || bucket_->take(loop_.now())) return inner_.send(request);
    refused_.add();
    request.complete(refusal_);
  }

 private:
  std::shared_ptr<TokenBucket> bucket_;
  const Reply refusal_;
  Counter& refused_ = counter("refused");
};

}  // namespace

std::unique_ptr<Policy> make_rate_limit(const Site& site) {
  const auto& settings = site.route.settings->rate_limit;
  return settings ? std::make_unique<RateLimit>(site, *settings) : nullptr;
}

}  // namespace sluice::routing
