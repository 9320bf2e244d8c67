#include "routing/policies/copies.h"

#include <gtest/gtest.h>

namespace sluice::routing {
namespace {

Copy copy_of(std::initializer_list<std::string_view> pieces) {
  return Copy::read(Bytes::join(pieces)).value();
}

Bytes record_under(const Bytes& header, std::uint64_t signature, Outcome outcome, std::string_view reply) {
  return copy_of({header}).record_of(signature, {outcome, Bytes::copy(reply)});
}

TEST(Copy, KeepsEachReadsReplyAndOutcome) {
  const Bytes header = Copy::start(1, 1500ms);
  const Copy copy = copy_of(
      {header, record_under(header, 10, Outcome::hit, "value"), record_under(header, 11, Outcome::miss, "")});
  EXPECT_EQ(copy.life(), 1500ms);
  EXPECT_EQ(copy.find(10).value().bytes.view(), "value");
  EXPECT_EQ(copy.find(10).value().outcome, Outcome::hit);
  EXPECT_EQ(copy.find(11).value().outcome, Outcome::miss);
  EXPECT_FALSE(copy.find(12));
}

TEST(Copy, IgnoresAFillThatARemovalOvertook) {
  const Bytes header = Copy::start(2, 1s);
  const Bytes late = record_under(Copy::start(1, 1s), 10, Outcome::hit, "old");
  EXPECT_FALSE(copy_of({header, late}).find(10));
  EXPECT_EQ(
      copy_of({header, late, record_under(header, 10, Outcome::hit, "new")}).find(10).value().bytes.view(),
      "new");
}

TEST(Copy, GivesNoReplyThatIsCutShort) {
  const Bytes header = Copy::start(1, 1s);
  const Bytes whole = Bytes::join({header, record_under(header, 10, Outcome::hit, "value")});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const auto copy = Copy::read(Bytes::copy(whole.view().substr(0, size)));
    EXPECT_FALSE(copy && copy->find(10)) << size;
  }
}

TEST(Copy, OnlyItsFirstReplyMayBeLarge) {
  const Bytes header = Copy::start(1, 1s);
  EXPECT_TRUE(copy_of({header}).has_room_for(500000));
  EXPECT_FALSE(copy_of({header}).has_room_for(2000000));
  const Copy used = copy_of({header, record_under(header, 10, Outcome::hit, "value")});
  EXPECT_TRUE(used.has_room_for(1000));
  EXPECT_FALSE(used.has_room_for(500000));
}

TEST(CopyLedger, DistrustsOneCopyUntilTheLatestTimeGiven) {
  const auto ledger = std::make_unique<CopyLedger>();
  ledger->distrust(5, 1, TimePoint(10s));
  ledger->distrust(5, 1, TimePoint(5s));
  EXPECT_FALSE(ledger->trusted(5, 1, TimePoint(9s)));
  EXPECT_TRUE(ledger->trusted(5, 2, TimePoint(9s)));
  EXPECT_TRUE(ledger->trusted(5, 1, TimePoint(10s)));
}

}  // namespace
}  // namespace sluice::routing
