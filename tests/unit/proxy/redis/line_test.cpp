// The order in which one client's requests to a slot set out, and are pursued when they bounce.
#include "proxy/protocol/redis/topology/line.h"

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <string>

#include "tests/unit/routing/hand_loop.h"

namespace sluice::redis {
namespace {

class RedisLine : public testing::Test {
 protected:
  // Notes its name as it sets out, and again with a star when it is pursued.
  class Traveller final : public Place {
   public:
    Traveller(RedisLine& test, routing::Request& request, char name)
        : Place(test.lines_, request), events_(test.events_), name_(name), holds_(request.key.empty()) {}
    using Place::bounce;
    using Place::enter;
    using Place::follows_write;
    using Place::overtaken;

   private:
    void depart() override {
      if (holds_) hold();
      events_ += name_;
    }
    void pursue() override { events_ += {name_, '*'}; }

    std::string& events_;
    char name_;
    bool holds_;
  };

  // Capital names write.
  void send(char name, std::string_view key, std::uint32_t slot = 7) {
    routing::Request& request =
        requests_[name] = {.key = Bytes::literal(key),
                           .caller = &caller_,
                           .kind = name < 'a' ? routing::Kind::update : routing::Kind::read,
                           .slot = slot};
    travellers_.try_emplace(name, *this, request, name).first->second.enter();
  }
  void bounce(std::string_view names) {
    for (const char name : names) travellers_.at(name).bounce();
  }
  // What happens once these have finished.
  std::string after(std::string_view names) {
    for (const char name : names) travellers_.erase(name);
    loop_.end_turn();
    return std::exchange(events_, {});
  }

  routing::HandLoop loop_;
  routing::Caller caller_{.id = 1};
  Lines lines_{loop_};
  std::string events_;
  std::map<char, routing::Request> requests_;
  std::map<char, Traveller> travellers_;
};

TEST_F(RedisLine, AWriteToSeveralKeysHoldsUpItsSlotAlone) {
  send('A', "");
  send('b', "k");
  send('C', "k");
  send('D', "k", 8);
  EXPECT_EQ(after(""), "AD");
  EXPECT_EQ(after("A"), "bC");
}

TEST_F(RedisLine, OneBounceHoldsUpNoOtherSlot) {
  send('A', "k");
  send('B', "k", 8);
  bounce("A");
  send('C', "k");
  send('D', "k", 8);
  send('E', "k", 9);
  EXPECT_EQ(after(""), "ABDEA*");
  bounce("EBD");
  EXPECT_EQ(after("A"), "E*B*C");
}

TEST_F(RedisLine, AReadOfSeveralKeysHoldsUpOnlyWrites) {
  send('a', "");
  send('b', "");
  send('C', "k");
  EXPECT_EQ(after("a"), "ab");
  EXPECT_EQ(after("b"), "C");
}

TEST_F(RedisLine, BouncesArePursuedInOrderOnceAllAreBack) {
  for (const char name : {'A', 'b', 'c', 'D'}) send(name, "k");
  bounce("Dbc");
  send('e', "k");
  EXPECT_EQ(after(""), "AbcD");
  bounce("A");
  EXPECT_EQ(after(""), "A*");
  EXPECT_EQ(after("A"), "b*c*");
  EXPECT_EQ(after("c"), "");
  EXPECT_EQ(after("b"), "D*");
  EXPECT_EQ(after("D"), "e");
}

TEST_F(RedisLine, OnlyALaterConflictOvertakes) {
  send('A', "one");
  send('b', "two");
  send('C', "three");
  send('d', "one");
  send('e', "two");
  EXPECT_TRUE(travellers_.at('d').follows_write());
  EXPECT_FALSE(travellers_.at('e').follows_write());
  send('F', "two");
  bounce("AbCF");
  after("de");
  EXPECT_TRUE(travellers_.at('A').overtaken());
  for (const char name : {'b', 'C', 'F'}) EXPECT_FALSE(travellers_.at(name).overtaken()) << name;
}

}  // namespace
}  // namespace sluice::redis
