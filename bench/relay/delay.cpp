// A relay that makes loopback look like a network, or a few servers like many.
#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <iostream>
#include <string>

#include "bench/relay/link.h"
#include "bench/relay/relay.h"

namespace sluice::bench {
namespace {

// Passes what it reads to its peer, `delay` later.
class DelayedLink final : public Link {
 public:
  DelayedLink(asio::io_context& context, Tcp::socket socket, std::chrono::microseconds delay)
      : Link(std::move(socket)), delay_(delay), timer_(context) {}

  void start(const std::shared_ptr<Link>& peer) {
    peer_ = peer;
    read();
  }

 private:
  struct Held {
    std::chrono::steady_clock::time_point due;
    std::string bytes;
  };

  void on_input(Buffer& input) override {
    held_.push_back({std::chrono::steady_clock::now() + delay_, std::string(input.view())});
    input.clear();
    if (held_.size() == 1) release_due();
  }

  void on_closed() override {
    if (const auto peer = peer_.lock()) peer->close();
  }

  void release_due() {
    const auto peer = peer_.lock();
    if (!peer) return;
    for (; !held_.empty() && held_.front().due <= std::chrono::steady_clock::now(); held_.pop_front()) {
      peer->output().append(held_.front().bytes);
    }
    peer->flush();
    if (held_.empty()) return;
    timer_.expires_at(held_.front().due);
    timer_.async_wait([this, self = shared_from_this()](boost::system::error_code) { release_due(); });
  }

  std::chrono::microseconds delay_;
  asio::steady_timer timer_;
  std::weak_ptr<Link> peer_;
  std::deque<Held> held_;
};

}  // namespace

void run_delay_relay(const std::vector<std::uint16_t>& servers, std::chrono::microseconds delay) {
  asio::io_context context(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  for (const auto port : servers) {
    std::cout << listen_on_loopback(context, [&context, port, delay](Tcp::socket socket) {
      const auto client =
          std::make_shared<DelayedLink>(context, std::move(socket), std::chrono::microseconds(0));
      const auto server = std::make_shared<DelayedLink>(context, connect_to(context, port), delay);
      client->start(server);
      server->start(client);
    }) << ' ';
  }
  std::cout << '\n' << std::flush;
  context.run();
}

}  // namespace sluice::bench
