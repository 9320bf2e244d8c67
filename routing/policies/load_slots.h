// Bounds the requests in flight to one origin. Each worker has one, and they share the count.
//
// A miss that finds no slot free is shed, unless its client has loads under way: then it waits for one of
// their slots. So a read of many keys is not shed for its own size, and puts no more load on the origin.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>

#include "routing/core/latch.h"
#include "routing/core/router.h"
#include "routing/core/task.h"

namespace sluice::routing {

class LoadSlots {
 public:
  LoadSlots(Host& host, const std::string& url)
      : loop_(host.loop), taken_(host.shared.registry.obtain<Taken>(url)) {}

  // False when the load must be shed. The proxy's own loads have no `client`, and never wait.
  Task<bool> take(const Caller* client, const config::Origin& origin) {
    if (++taken_->count <= origin.concurrency) {
      ++shares_[client].held;
      co_return true;
    }
    --taken_->count;
    if (client == nullptr || !shares_.contains(client)) co_return false;
    const auto turn = shares_[client].waiting.emplace_back(std::make_shared<Turn>());
    turn->too_late_at = loop_.now() + origin.timeout;
    const bool running = co_await turn->come.wait(loop_);
    if (!running) co_return false;
    co_return turn->granted;
  }

  void give_back(const Caller* client) {
    Share& share = shares_[client];
    while (!share.waiting.empty()) {
      const auto turn = std::move(share.waiting.front());
      share.waiting.pop_front();
      turn->granted = loop_.now() < turn->too_late_at && !client->gone && !loop_.stopping();
      turn->come.open();
      if (turn->granted) return;
    }
    --taken_->count;
    if (--share.held == 0) shares_.erase(client);
  }

 private:
  struct Taken {
    std::atomic<std::uint32_t> count{0};
  };
  struct Turn {
    TimePoint too_late_at;
    bool granted = false;
    Latch come;
  };
  struct Share {
    std::uint32_t held = 0;
    std::list<std::shared_ptr<Turn>> waiting;
  };

  Loop& loop_;
  std::shared_ptr<Taken> taken_;
  std::map<const Caller*, Share> shares_;
};

}  // namespace sluice::routing
