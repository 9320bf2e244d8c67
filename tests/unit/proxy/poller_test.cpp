#include "proxy/net/poller.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <memory>
#include <string>

namespace sluice::net {
namespace {

class PolledPair final : Poller::Socket {
 public:
  explicit PolledPair(Poller& poller) : Socket(poller, Descriptor()) {
    std::array<int, 2> ends{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    replace(Descriptor(ends[0]));
    far_end = Descriptor(ends[1]);
    EXPECT_EQ(::write(far_end.get(), "x", 1), 1);
  }
  using Socket::await;
  using Socket::descriptor;

  Descriptor far_end;
  std::string events;
  std::function<void()> reaction = [] {};

 private:
  void on_ready(Poller::Event event) override {
    events += event == Poller::readable ? 'r' : 'w';
    const auto react = reaction;  // it may destroy this
    react();
  }
};

class Polling : public testing::Test {
 protected:
  // How many sockets the kernel reported.
  int turn() {
    int reported = 0;
    poller_.dispatch([&] { ++reported; });
    return reported;
  }

  boost::asio::io_context context_;
  Poller poller_{context_};
};

TEST_F(Polling, TellsOnceForEachWait) {
  PolledPair socket(poller_);
  socket.await(Poller::readable);
  socket.await(Poller::writable);
  turn();
  turn();
  EXPECT_EQ(socket.events, "wr");
  socket.await(Poller::readable);
  turn();
  EXPECT_EQ(socket.events, "wrr");
}

TEST_F(Polling, AHangUpThatNobodyAwaitsDoesNotKeepTheLoopBusy) {
  PolledPair socket(poller_);
  socket.await(Poller::readable);
  socket.far_end = Descriptor();
  turn();
  turn();
  EXPECT_EQ(turn(), 0);
  EXPECT_EQ(socket.events, "r");
}

TEST_F(Polling, ASocketThatAnotherHoldsOpenStillLeavesTheSet) {
  auto socket = std::make_unique<PolledPair>(poller_);
  socket->await(Poller::readable);
  const Descriptor held(::dup(socket->descriptor()));
  socket.reset();
  EXPECT_EQ(turn(), 0);
}

TEST_F(Polling, SocketsThatAreDestroyedHearNoMoreOfTheirTurn) {
  std::array sockets{std::make_unique<PolledPair>(poller_), std::make_unique<PolledPair>(poller_)};
  int told = 0;
  for (const auto& socket : sockets) {
    socket->await(Poller::readable);
    socket->await(Poller::writable);
    socket->reaction = [&] {
      ++told;
      sockets = {};
    };
  }
  turn();
  EXPECT_EQ(told, 1);
}

}  // namespace
}  // namespace sluice::net
