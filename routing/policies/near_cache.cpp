// near_cache: answers repeated reads from this worker's memory.
//
// Reads   are answered from an entry while its key's version is unchanged, for at most `max_staleness`
//         and never past the key's own expiry. A read that recurs makes an entry: it also asks how long
//         the key will live, on a connection where the server will report the key's next change.
// Writes  pass; write_watch has raised the version.
#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>

#include "routing/algorithms/doorkeeper.h"
#include "routing/algorithms/sieve.h"
#include "routing/core/ask.h"
#include "routing/core/router.h"
#include "routing/core/task.h"
#include "routing/policies/policies.h"
#include "routing/policies/signature.h"

namespace sluice::routing {
namespace {

class NearCache final : public Policy {
 public:
  NearCache(const Site& site, const config::NearCache& settings)
      : Policy(site, "near_cache"),
        max_staleness_(settings.max_staleness),
        versions_(host_.shared.versions),
        doorkeeper_(settings.size / host_.shared.workers / usual_entry_size),
        entries_(settings.size / host_.shared.workers) {}

  void send(Request& request) override {
    if (!request.cacheable || !router_.settled() || Gate::follows_write(request)) return inner_.send(request);
    const std::uint64_t signature = signature_of(request);
    Entry* entry = entries_.find(signature);
    const bool recent = entry != nullptr && loop_.now() < entry->expires;
    if (recent && entry->version == versions_.of(request.key_hash) &&
        entry->question() == request.bytes.view()) {
      hits_.add();
      return request.complete({entry->outcome, entry->bytes.slice(entry->answer())});
    }
    misses_.add();
    const bool recurs = recent || doorkeeper_.seen_within(signature, loop_.now(), max_staleness_);
    if (!recurs || !filling_.insert(signature).second) return inner_.send(request);
    fill(request, signature, versions_.of(request.key_hash));
  }

 private:
  static constexpr std::size_t usual_entry_size = 256;

  struct Entry {
    Bytes bytes;  // the request, then its reply
    std::uint64_t version = 0;
    TimePoint expires;
    std::uint32_t question_size = 0;
    Outcome outcome = Outcome::miss;

    [[nodiscard]] std::string_view question() const { return bytes.view().substr(0, question_size); }
    [[nodiscard]] std::string_view answer() const { return bytes.view().substr(question_size); }
  };

  Job fill(Request& request, std::uint64_t signature, std::uint64_t version) {
    const TimePoint started = loop_.now();
    request.replica_allowed = false;  // the primary reports a change before a replica has it
    Request probe = dialect_.ask_lifetime(request);
    probe.lane.resp3 = probe.lane.tracked = true;
    request.wants_original = true;
    // Sent together, so that a fill adds no round trip. A write made elsewhere that falls between the two
    // may go unreported, and then shows within `max_staleness`.
    Together together;
    together.send(inner_, probe);
    together.send(inner_, request);
    co_await together.replies();
    filling_.erase(signature);

    const bool exists = probe.reply.outcome == Outcome::hit;
    // If the key has appeared since the probe, nobody knows how long it will live.
    const bool consistent = exists ? request.reply.succeeded()
                                   : probe.reply.succeeded() && request.reply.outcome == Outcome::miss;
    if (consistent && request.cacheable) {
      const Duration life =
          exists ? std::min(dialect_.lifetime(probe.reply), max_staleness_) : max_staleness_;
      keep(request, signature, version, started + life);
    }
    request.complete();
  }

  // An entry whose version is already past is kept too: it tells that the read recurs.
  void keep(const Request& request, std::uint64_t signature, std::uint64_t version, TimePoint expires) {
    // Clients come first: under pressure the cache gives back more than it takes.
    const std::size_t size = request.bytes.size() + request.reply.bytes.size();
    if (memory::in_use() + size > router_.plan().budget.buffers / 2) {
      return entries_.shrink_to(entries_.size() - std::min(entries_.size(), size));
    }
    Bytes bytes = Bytes::join({request.bytes, request.reply.bytes});
    const std::size_t footprint = bytes.footprint();
    const auto question_size = static_cast<std::uint32_t>(request.bytes.size());
    entries_.insert(signature, {std::move(bytes), version, expires, question_size, request.reply.outcome},
                    footprint);
    fills_.add();
  }

  const Duration max_staleness_;
  const Versions& versions_;
  Doorkeeper doorkeeper_;
  Sieve<Entry> entries_;
  boost::unordered_flat_set<std::uint64_t> filling_;
  Counter& hits_ = counter("hit");
  Counter& misses_ = counter("miss");
  Counter& fills_ = counter("fill");
};

}  // namespace

std::unique_ptr<Policy> make_near_cache(const Site& site) {
  const auto& settings = site.route.settings->near_cache;
  return settings ? std::make_unique<NearCache>(site, *settings) : nullptr;
}

}  // namespace sluice::routing
