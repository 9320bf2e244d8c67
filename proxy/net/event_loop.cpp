#include "proxy/net/event_loop.h"

#include <boost/asio/defer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

namespace sluice::net {

EventLoop::EventLoop() : Loop(std::random_device()()) {
  read_clock();
  await_sockets();
}

Duration EventLoop::unix_time() const { return std::chrono::system_clock::now().time_since_epoch(); }

void EventLoop::post(std::function<void()> work) {
  asio::post(context_, [this, run = std::move(work)] {
    read_clock();
    run();
  });
}

void EventLoop::run() {
  const auto guard = asio::make_work_guard(context_);
  context_.run();
  // Closing things posts more work, and cancelled waits hold what they waited on.
  context_.restart();
  while (context_.poll() != 0) {
  }
}

void EventLoop::quit() {
  post([this] {
    quitting_ = true;
    context_.stop();
  });
}

void EventLoop::await_sockets() {
  poller_.await_any([this](boost::system::error_code /*never_cancelled*/) {
    telling_sockets_ = true;
    poller_.dispatch([this] { read_clock(); });
    telling_sockets_ = false;
    if (std::exchange(turn_end_due_, false)) end_turn();
    if (!quitting_) await_sockets();
  });
}

void EventLoop::request_turn_end() {
  turn_end_due_ = telling_sockets_;
  if (!telling_sockets_) asio::defer(context_, [this] { end_turn(); });
}

void EventLoop::request_wake(TimePoint deadline) {
  timer_.expires_at(deadline);
  timer_.async_wait([this](boost::system::error_code cancelled) {
    if (cancelled) return;
    read_clock();
    fire_timers();
  });
}

}  // namespace sluice::net
