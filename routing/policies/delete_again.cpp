// delete_again: repeats each delete later, to remove a fill that was read from a lagging database.
//
// The repeat takes the whole route of the table in force by then. A full queue sends its oldest early.
#include <map>

#include "routing/core/ask.h"
#include "routing/core/router.h"
#include "routing/core/task.h"
#include "routing/policies/policies.h"

namespace sluice::routing {
namespace {

// What the repeats of one route have in common. It outlives the route's table.
struct RepeatSource {
  config::Address listener;
  std::shared_ptr<RouteStats> stats;  // owns the counters
  Counter& repeated;
  Counter& early;
  Counter& failed;
};

// One for each worker.
class RepeatQueue final : Timer, public std::enable_shared_from_this<RepeatQueue> {
 public:
  explicit RepeatQueue(Host& host) : host_(host), loop_(host.loop) {}

  void add(const Request& removal, Duration delay, const std::shared_ptr<const RepeatSource>& source) {
    if (loop_.stopping()) return;  // no timer would fire, and no server is asked any more
    // The key is copied, so that it does not keep a whole command alive.
    const auto added =
        waiting_.emplace(loop_.now() + delay, Repeat{Bytes::copy(removal.key), removal.lane, source});
    bytes_ += added->second.weight();
    ++host_.shared.owed_requests;
    if (added == waiting_.begin()) loop_.set_timer(*this, added->first);
    self_ = shared_from_this();
    while (bytes_ > host_.router().plan().budget.buffers / 16 / host_.shared.workers) {
      waiting_.begin()->second.source->early.add();
      send_oldest();
    }
  }

 private:
  struct Repeat {
    Bytes key;
    Lane lane;
    std::shared_ptr<const RepeatSource> source;
    [[nodiscard]] std::size_t weight() const { return key.footprint() + 2 * sizeof(Repeat); }
  };

  void on_timer() override {
    constexpr std::size_t most_in_flight = 1024;
    const auto self = std::move(self_);
    while (!waiting_.empty() &&
           (loop_.stopping() || (waiting_.begin()->first <= loop_.now() && in_flight_ < most_in_flight))) {
      send_oldest();
    }
    if (waiting_.empty()) return;
    self_ = self;
    loop_.set_timer(*this, std::max(waiting_.begin()->first, loop_.now() + 1ms));
  }

  Job send_oldest() {
    const auto self = shared_from_this();
    const Repeat repeat = std::move(waiting_.extract(waiting_.begin()).mapped());
    bytes_ -= repeat.weight();
    const Router::Hold hold(host_.router());
    const ListenerRoutes* routes = host_.router().listener(repeat.source->listener);
    Entrance* entrance = routes == nullptr ? nullptr : routes->match(repeat.key);
    Request removal{.key = repeat.key, .lane = repeat.lane};
    if (entrance != nullptr && entrance->pool().plan().settings->data == config::Data::cache) {
      removal = entrance->pool().dialect().remove(removal, repeat.key);
      ++in_flight_;
      co_await Ask(*entrance, removal);
      --in_flight_;
    }
    (removal.reply.succeeded() ? repeat.source->repeated : repeat.source->failed).add();
    --host_.shared.owed_requests;
  }

  Host& host_;
  Loop& loop_;
  std::multimap<TimePoint, Repeat, std::less<>, memory::Allocator<std::pair<const TimePoint, Repeat>>>
      waiting_;
  std::size_t bytes_ = 0;
  std::size_t in_flight_ = 0;
  std::shared_ptr<RepeatQueue> self_;  // while the timer is set, since the routes may all go
};

class DeleteAgain final : public Policy {
 public:
  DeleteAgain(const Site& site, Duration delay)
      : Policy(site, "delete_again"),
        delay_(delay),
        queue_(host_.registry.obtain<RepeatQueue>("", host_)),
        source_(std::make_shared<RepeatSource>(RepeatSource{site.listener.settings->listen, site.route.stats,
                                                            counter("repeated"), counter("sent_early"),
                                                            counter("failed")})) {}

  void send(Request& request) override {
    if (request.kind == Kind::remove && request.notice != Notice::before && request.caller != nullptr) {
      queue_->add(request, delay_, source_);
    }
    inner_.send(request);
  }

 private:
  const Duration delay_;
  std::shared_ptr<RepeatQueue> queue_;
  std::shared_ptr<const RepeatSource> source_;
};

}  // namespace

std::unique_ptr<Policy> make_delete_again(const Site& site) {
  const auto& delay = site.route.settings->delete_again;
  return delay ? std::make_unique<DeleteAgain>(site, *delay) : nullptr;
}

}  // namespace sluice::routing
