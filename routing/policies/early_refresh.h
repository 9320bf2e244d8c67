// Decides when one reader of a busy key should rebuild it ahead of its expiry (XFetch): the chance rises
// as the expiry nears, and starts sooner the longer a rebuild takes.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <memory>

#include "routing/core/ask.h"
#include "routing/core/router.h"
#include "routing/core/task.h"
#include "routing/policies/signature.h"

namespace sluice::routing {

// How long a route's readers take from a miss to its fill. Shared by the workers.
class RebuildTime {
 public:
  [[nodiscard]] Duration get() const { return Duration(typical_.load(std::memory_order_relaxed)); }
  // It leans toward the slow ones, since refreshing a little early costs little.
  void observe(Duration took) { typical_ = std::max(took, get() - (get() - took) / 8).count(); }

 private:
  std::atomic<Duration::rep> typical_{0};
};

class EarlyRefresh {
 public:
  EarlyRefresh(Router& router, Route& inner, const Dialect& dialect, std::shared_ptr<RebuildTime> rebuild)
      : router_(router),
        loop_(router.host().loop),
        inner_(inner),
        dialect_(dialect),
        rebuild_(std::move(rebuild)) {
    router.host().shared.versions.use_many_stripes();
  }

  void observe_rebuild(Duration took) { rebuild_->observe(took); }

  // Call it for each hit.
  bool due(const Request& hit) {
    const std::uint64_t key = key_identity(hit);
    const TimePoint now = loop_.now();
    Busy& busy = busy_[key % busy_.size()];
    if (busy.key != key) {
      // A key that keeps its place from one read to the next is busy. Each read wins a reprieve.
      if (--busy.standing <= 0) busy = {.key = key};
      return false;
    }
    busy.standing = std::min(busy.standing + 1, most_standing);
    const Duration rebuild = rebuild_->get();
    if (rebuild == 0s) return false;
    const std::uint64_t version = router_.host().shared.versions.of(hit.key_hash);
    const bool known = busy.version == version && now < busy.expires;
    if (now >= busy.asked_at + (known ? ask_again_when_known : ask_again_when_unknown))
      ask_expiry(hit, busy, version);
    if (!known) return false;
    const auto lead = std::chrono::duration_cast<Duration>(rebuild * -std::log(1 - loop_.random_fraction()));
    return std::min(lead, busy.longest_life / 2) >= busy.expires - now;
  }

  // The refresh may go through another proxy, so what was known of the key's expiry is void.
  void forget(const Request& hit) { busy_[key_identity(hit) % busy_.size()].expires = {}; }

 private:
  static constexpr int most_standing = 16;
  static constexpr Duration ask_again_when_known = 1s;
  static constexpr Duration ask_again_when_unknown = 50ms;

  struct Busy {
    std::uint64_t key = 0;
    std::uint64_t version = 0;
    TimePoint asked_at;
    TimePoint expires;
    Duration longest_life{};
    int standing = 1;
  };

  Job ask_expiry(const Request& hit, Busy& busy, std::uint64_t version) {
    const Router::Hold hold(router_);
    const std::uint64_t key = busy.key;
    const TimePoint asked_at = busy.asked_at = loop_.now();
    Request probe = dialect_.ask_lifetime(hit);
    co_await Ask(inner_, probe);
    if (busy.key != key || probe.reply.outcome != Outcome::hit) co_return;
    const Duration life = std::min<Duration>(dialect_.lifetime(probe.reply), std::chrono::days(1));
    busy.version = version;
    // Some servers give whole seconds, and so call a key due that has up to a second left.
    busy.expires = asked_at + std::max(life, ask_again_when_unknown);
    busy.longest_life = std::max({busy.longest_life, life, 2 * ask_again_when_unknown});
  }

  Router& router_;
  Loop& loop_;
  Route& inner_;
  const Dialect& dialect_;
  std::shared_ptr<RebuildTime> rebuild_;
  std::array<Busy, 256> busy_{};
};

}  // namespace sluice::routing
