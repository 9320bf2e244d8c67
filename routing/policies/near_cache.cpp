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

class NearCache final : public Policy, Deferred {
 public:
  NearCache(const Site& site, const config::NearCache& settings)
      : Policy(site, "near_cache"),
        max_staleness_(settings.max_staleness),
        versions_(host_.shared.versions),
        doorkeeper_(settings.size / host_.shared.workers / usual_entry_size),
        entries_(settings.size / host_.shared.workers) {
    host_.shared.versions.use_many_stripes();
  }

  void send(Request& request) override {
    if (!request.cacheable) {
      serve_gathered();
      return inner_.send(request);
    }
    gathered_.push_back({&request, signature_of(request), Gate::Pause(request)});
    if (gathered_.size() == most_gathered) return serve_gathered();
    loop_.defer_first(*this);
  }

 private:
  static constexpr std::size_t usual_entry_size = 256;
  static constexpr std::size_t most_gathered = 32;
  static constexpr std::size_t most_fills = 4096;  // under way; a probe may outlast its client

  struct Entry {
    Bytes bytes;  // the request, then its reply
    std::uint64_t version = 0;
    TimePoint expires;
    std::uint32_t question_size = 0;
    Outcome outcome = Outcome::miss;
    bool used = false;

    [[nodiscard]] std::string_view question() const { return bytes.view().substr(0, question_size); }
    [[nodiscard]] std::string_view answer() const { return bytes.view().substr(question_size); }
  };

  struct Read {
    Request* request;
    std::uint64_t signature;
    Gate::Pause pause;
    const Entry* entry = nullptr;  // only to be prefetched
  };

  void run_deferred() override { serve_gathered(); }

  // A look-up follows three pointers through cold memory. Taken a step at a time, many reads share each wait.
  void serve_gathered() {
    if (served_ == 0) {
      for (Read& read : gathered_) memory::prefetch(read.entry = entries_.peek(read.signature));
      for (const Read& read : gathered_) {
        if (read.entry == nullptr) continue;
        read.entry->bytes.prefetch();
        versions_.prefetch(read.request->key_hash);
      }
    }
    // Answering one read may bring further requests here.
    while (served_ < gathered_.size()) {
      const Read read = gathered_[served_++];
      read.pause.end([&] { serve(*read.request, read.signature); });
    }
    gathered_.clear();
    served_ = 0;
  }

  void serve(Request& request, std::uint64_t signature) {
    if (!router_.settled() || Gate::follows_write(request)) return inner_.send(request);
    Entry* entry = entries_.find(signature);
    const bool recent = entry != nullptr && loop_.now() < entry->expires;
    if (recent && entry->version == versions_.of(request.key_hash) &&
        entry->question() == request.bytes.view()) {
      hits_.add();
      entry->used = true;
      return request.complete({entry->outcome, entry->bytes.slice(entry->answer())});
    }
    misses_.add();
    const bool recurs =
        recent || (entry != nullptr && std::exchange(entry->used, false)) ||
        doorkeeper_.admits(signature, loop_.now(), max_staleness_, entry == nullptr && entries_.full());
    if (!recurs || filling_.size() == most_fills || !filling_.insert(signature).second)
      return inner_.send(request);
    fill(request, signature, versions_.of(request.key_hash));
  }

  // The probe and the read are sent together and the client waits only for the read, so a fill delays nobody.
  // A write made elsewhere that falls between the two may go unreported, and shows within `max_staleness`.
  Job fill(Request& request, std::uint64_t signature, std::uint64_t version) {
    const Router::Hold hold(router_);
    const TimePoint started = loop_.now();
    request.replica_allowed = false;  // the primary reports a change before a replica has it
    request.wants_original = true;
    Request probe = dialect_.watch(request);
    Together probing;
    probing.send(inner_, probe);
    co_await Ask(inner_, request);
    const bool kept = request.reply.succeeded() && request.cacheable && keep(request, signature, version);
    request.complete();

    co_await probing.replies();
    filling_.erase(signature);
    Entry* entry = kept && probe.reply.succeeded() ? entries_.peek(signature) : nullptr;
    if (entry == nullptr) co_return;
    const bool exists = probe.reply.outcome == Outcome::hit;
    // If the key has appeared since the probe, nobody knows how long it will live.
    if (!exists && entry->outcome == Outcome::hit) co_return;
    entry->expires =
        started + std::min(exists ? dialect_.lifetime(probe.reply) : max_staleness_, max_staleness_);
  }

  // The entry starts out expired. One whose version is already past is kept too: it tells that the read
  // recurs.
  bool keep(const Request& request, std::uint64_t signature, std::uint64_t version) {
    // Clients come first: under pressure the cache gives back more than it takes.
    const std::size_t size = request.bytes.size() + request.reply.bytes.size();
    if (memory::in_use() + size > router_.plan().budget.buffers / 2) {
      entries_.shrink_to(entries_.size() - std::min(entries_.size(), size));
      return false;
    }
    Bytes bytes = Bytes::join({request.bytes, request.reply.bytes});
    const std::size_t footprint = bytes.footprint();
    const auto question_size = static_cast<std::uint32_t>(request.bytes.size());
    entries_.insert(signature, {std::move(bytes), version, {}, question_size, request.reply.outcome},
                    footprint);
    fills_.add();
    return true;
  }

  const Duration max_staleness_;
  const Versions& versions_;
  Doorkeeper doorkeeper_;
  Sieve<Entry> entries_;
  Vector<Read> gathered_;
  std::size_t served_ = 0;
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
