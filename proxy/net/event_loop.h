// The real Loop: an Asio context that one thread runs.
#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include "proxy/net/poller.h"
#include "routing/core/loop.h"

namespace sluice::net {

namespace asio = boost::asio;

class EventLoop final : public routing::Loop {
 public:
  EventLoop();

  [[nodiscard]] Duration unix_time() const override;
  void post(std::function<void()> work) override;

  // Returns after `quit`, once the work that was posted before it is done.
  void run();
  void quit();

  // Called as each event is handled, so that requests need no clock call of their own.
  void read_clock() { set_now(std::chrono::steady_clock::now()); }
  asio::io_context& context() { return context_; }
  Poller& poller() { return poller_; }

 private:
  void await_sockets();
  void request_turn_end() override;
  void request_wake(TimePoint deadline) override;

  // Sockets are touched by this thread alone, so they need no locks; posting stays safe from any.
  asio::io_context context_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::steady_timer timer_{context_};
  Poller poller_{context_};
  bool quitting_ = false;
  bool telling_sockets_ = false;
  bool turn_end_due_ = false;  // once they have been told
};

}  // namespace sluice::net
