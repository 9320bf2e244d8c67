// hot_keys: spreads the reads of a key that weighs on its server over `copies` servers.
//
// Reads   of a hot key take the servers in turn. One that finds no reply in its copy goes to the owner, and
//         the copy is filled behind it. Before a worker first reads a key's copies it removes them, since
//         they may date from when its proxy was not removing them on writes.
// Writes  pass; copy_watch removes the copies.
#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "routing/core/ask.h"
#include "routing/policies/copy_keeper.h"
#include "routing/policies/policies.h"
#include "routing/policies/signature.h"

namespace sluice::routing {
namespace {

// A key is hot by its share of its server's reads, so that each of many sidecars can tell by itself. It
// stays hot down to half of these.
constexpr double hot_share_of_server = 0.1;
constexpr double hot_reads_per_second = 20;
// Each write costs every copy a removal and a refill.
constexpr double hot_reads_per_write = 40;

class HotKeys final : public Policy {
 public:
  HotKeys(const Site& site, const config::HotKeys& settings)
      : Policy(site, "hot_keys"),
        settings_(settings),
        stats_(*site.route.stats),
        keeper_(host_, pool_, *site.route.duties.copies) {}

  void send(Request& request) override {
    if (round_ != host_.popularity.round()) review();
    const bool nothing_is_hot = hot_.empty() && settings_.pin.empty();
    if (nothing_is_hot || !request.cacheable || request.wants_original) return inner_.send(request);
    read(request);
  }

 private:
  static constexpr std::size_t most_spread_keys = 1024;
  static constexpr Duration idle_limit = 2s;
  static constexpr Duration pause_after_failure = 250ms;

  struct Spread {
    Spread(CopyLedger& its_ledger, std::uint64_t its_key) : ledger(its_ledger), key(its_key) {
      ledger.add_reader(key);
    }
    Spread(const Spread&) = delete;
    Spread& operator=(const Spread&) = delete;
    ~Spread() { ledger.remove_reader(key); }

    CopyLedger& ledger;
    const std::uint64_t key;
    Bytes name;
    Vector<Server*> servers;
    Vector<TimePoint> paused_until;  // by rank
    std::optional<std::uint64_t> cleared_in;
    bool clearing = false;
    std::size_t turn = 0;
    TimePoint last_read;
  };

  void read(Request& request) {
    if (!hot_.contains(request.key_hash) && !pinned(request.key)) return inner_.send(request);
    const std::shared_ptr<Spread> spread = spread_of(request);
    const std::size_t rank = spread ? choose_rank(request, spread) : 0;
    if (rank == 0) return inner_.send(request);
    read_copy(request, spread, rank);
  }

  [[nodiscard]] bool pinned(std::string_view key) const {
    return std::ranges::any_of(settings_.pin, [key](std::string_view pin) {
      return pin.ends_with('*') ? key.starts_with(pin.substr(0, pin.size() - 1)) : key == pin;
    });
  }

  [[nodiscard]] std::uint64_t reads_so_far() const {
    const RouteCounters& counters = stats_.workers[host_.index];
    return counters.hits.get() + counters.misses.get();
  }

  void review() {
    round_ = host_.popularity.round();
    const std::uint64_t reads = reads_so_far();
    const std::chrono::duration<double> elapsed = loop_.now() - std::exchange(reviewed_at_, loop_.now());
    const double route_rate =
        static_cast<double>(reads - std::exchange(reviewed_reads_, reads)) / elapsed.count();
    const auto was_hot = std::exchange(hot_, {});
    for (const PopularKey& key : host_.popularity.latest()) {
      const double rate = key.reads_per_second;
      const double others = std::max(route_rate - rate, 0.0) / static_cast<double>(pool_.servers().size());
      const double bar = was_hot.contains(key.hash) ? 0.5 : 1;
      if (key.route.get() == &stats_ && rate >= bar * hot_reads_per_second &&
          rate >= bar * hot_share_of_server * (rate + others) &&
          rate >= bar * hot_reads_per_write * key.writes_per_second) {
        hot_.insert(key.hash);
      }
    }
    boost::unordered::erase_if(
        spreads_, [this](const auto& entry) { return loop_.now() - entry.second->last_read > idle_limit; });
  }

  // Null when the key cannot be spread.
  std::shared_ptr<Spread> spread_of(const Request& request) {
    const std::uint64_t key = key_identity(request);
    auto found = spreads_.find(key);
    if (found == spreads_.end()) {
      if (spreads_.size() == most_spread_keys || pool_.servers().size() < 2) return nullptr;
      promotions_.add();
      auto spread = std::make_shared<Spread>(keeper_.ledger(), key);
      spread->name = keeper_.copy_name(request.key);
      spread->servers = keeper_.servers_of(request.key);
      spread->servers.resize(std::min<std::size_t>(spread->servers.size(), settings_.copies));
      spread->paused_until.resize(spread->servers.size());
      found = spreads_.emplace(key, std::move(spread)).first;
    }
    found->second->last_read = loop_.now();
    return found->second;
  }

  std::size_t choose_rank(const Request& request, const std::shared_ptr<Spread>& spread) {
    const ServerState& owner = spread->servers.front()->state();
    if (!router_.settled() || !owner.admits(request) || Gate::follows_write(request)) return 0;
    // A flush or a journal's replay changes keys without passing copy_watch.
    const std::uint64_t era = host_.shared.versions.era() + owner.journal->epoch();
    if (spread->cleared_in != era) {
      if (!spread->clearing) clear(request.duplicate(), spread, era);
      return 0;
    }
    const std::size_t rank = ++spread->turn % spread->servers.size();
    const bool usable = loop_.now() >= spread->paused_until[rank] &&
                        spread->servers[rank]->state().health.up() &&
                        keeper_.ledger().trusted(spread->key, rank, loop_.now());
    return usable ? rank : 0;
  }

  Job clear(Request subject, std::shared_ptr<Spread> spread, std::uint64_t era) {
    const Router::Hold hold(router_);
    spread->clearing = true;
    co_await keeper_.remove_all(subject);
    spread->clearing = false;
    spread->cleared_in = era;
  }

  Job read_copy(Request& request, std::shared_ptr<Spread> spread, std::size_t rank) {
    Gate::hold(request);
    Request fetch = dialect_.get(request, spread->name);
    co_await Ask(*spread->servers[rank], fetch);
    const auto copy =
        fetch.reply.outcome == Outcome::hit ? Copy::read(dialect_.value(fetch.reply)) : std::nullopt;
    // Another route or proxy may keep copies for longer than this one's bound.
    const bool usable = copy && copy->life() <= settings_.ttl;
    if (auto reply = usable ? copy->find(signature_of(request)) : std::nullopt) {
      copy_reads_.add();
      co_return request.complete(*std::move(reply));
    }
    if (loop_.now() >= spread->paused_until[rank]) fill(request.duplicate(), spread, rank);
    inner_.send(request);
  }

  Job fill(Request read, std::shared_ptr<Spread> spread, std::size_t rank) {
    const Router::Hold hold(router_);
    spread->paused_until[rank] = TimePoint::max();
    auto filling =
        keeper_.fill(std::move(read), *spread->servers.front(), *spread->servers[rank], settings_.ttl);
    const bool filled = co_await filling;
    if (filled) fills_.add();
    spread->paused_until[rank] = loop_.now() + (filled ? 0s : pause_after_failure);
  }

  const config::HotKeys& settings_;
  const RouteStats& stats_;
  CopyKeeper keeper_;
  std::uint64_t round_ = host_.popularity.round();
  std::uint64_t reviewed_reads_ = reads_so_far();
  TimePoint reviewed_at_ = loop_.now();
  boost::unordered_flat_set<std::uint64_t> hot_;
  boost::unordered_flat_map<std::uint64_t, std::shared_ptr<Spread>> spreads_;
  Counter& promotions_ = counter("promoted");
  Counter& copy_reads_ = counter("read_from_copy");
  Counter& fills_ = counter("copy_filled");
};

}  // namespace

std::unique_ptr<Policy> make_hot_keys(const Site& site) {
  const auto& settings = site.route.settings->hot_keys;
  return settings ? std::make_unique<HotKeys>(site, *settings) : nullptr;
}

}  // namespace sluice::routing
