#include "routing/core/gate.h"

#include <gtest/gtest.h>

#include <deque>

#include "routing/core/task.h"

namespace sluice::routing {
namespace {

// It is both the route below the gate and the client above it.
class GateTest : public testing::Test, public Route, public Receiver {
 public:
  Request& enter(Kind kind, std::uint64_t key = 1, Caller* caller = nullptr) {
    Request& request = requests.emplace_back(Request{
        .receiver = this, .caller = caller == nullptr ? &client : caller, .kind = kind, .key_hash = key});
    gate.enter(request, *this);
    return request;
  }

  void send(Request& request) override {
    sent.push_back(&request);
    if (answer_at_once) request.complete();
  }
  void receive(Request& /*request*/) override { ++answered; }

  void TearDown() override {
    for (Request& request : requests) {
      if (request.ticket != nullptr) request.complete();
    }
    EXPECT_EQ(answered, requests.size());
  }

  Gate gate;
  Caller client{.id = 1};
  std::deque<Request> requests;
  std::vector<Request*> sent;
  std::size_t answered = 0;
  bool answer_at_once = false;
};

TEST_F(GateTest, RequestsThatNobodyHoldsPassFreely) {
  const Request& before = enter(Kind::read);
  Request& write = enter(Kind::store);
  const Request& after = enter(Kind::read);
  EXPECT_EQ(sent.size(), 3U);
  EXPECT_FALSE(Gate::follows_write(before));
  EXPECT_TRUE(Gate::follows_write(after));
  write.complete();
  EXPECT_FALSE(Gate::follows_write(after));
}

TEST_F(GateTest, AHeldReadStopsAWriteAndWhatFollowsItButNoRead) {
  Request& held = enter(Kind::read);
  Gate::hold(held);
  Request& read = enter(Kind::read);
  Request& write = enter(Kind::store);
  Request& last = enter(Kind::read);
  EXPECT_EQ(sent, (std::vector{&held, &read}));
  held.complete();
  EXPECT_EQ(sent, (std::vector{&held, &read, &write, &last}));
}

TEST_F(GateTest, OtherKeysAndClientsInTheSameLineDoNotWait) {
  static Caller other{.id = 1 + (1 << 20)};
  Gate::hold(enter(Kind::store));
  enter(Kind::store, 1 + (1 << 20));
  enter(Kind::store, 1, &other);
  EXPECT_EQ(sent.size(), 3U);
}

TEST_F(GateTest, AWriteWaitsOutAPauseAndAHoldThatBeginsAsItEnds) {
  for (const bool held_anew : {false, true}) {
    sent.clear();
    Request& read = enter(Kind::read, held_anew ? 2 : 1);
    const Gate::Pause pause(read);
    enter(Kind::store, read.key_hash);
    pause.end([&] {
      EXPECT_EQ(sent.size(), 1U);
      if (held_anew) Gate::hold(read);
    });
    EXPECT_EQ(sent.size(), held_anew ? 1U : 2U);
  }
}

Job note_turn(const Request* request, bool* came) {
  co_await Gate::turn(*request);
  *came = true;
}

TEST_F(GateTest, ATurnComesAfterEveryEarlierRequest) {
  Request& first = enter(Kind::read);
  Request& second = enter(Kind::store);
  bool came = false;
  note_turn(&enter(Kind::store), &came);
  second.complete();
  EXPECT_FALSE(came);
  first.complete();
  EXPECT_TRUE(came);
}

TEST_F(GateTest, ALongLineIsWorkedOffInOrderWithoutRecursion) {
  Request& held = enter(Kind::store);
  Gate::hold(held);
  for (int count = 0; count < 50000; ++count) enter(Kind::store);
  answer_at_once = true;
  held.complete();
  EXPECT_TRUE(std::ranges::equal(sent, requests, {}, {}, [](Request& request) { return &request; }));
}

}  // namespace
}  // namespace sluice::routing
