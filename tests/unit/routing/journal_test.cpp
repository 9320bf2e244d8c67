#include "routing/core/journal.h"

#include <gtest/gtest.h>

#include "routing/core/journal_format.h"

namespace sluice::routing {
namespace {

using namespace std::string_view_literals;
using Added = Journal::Added;
using JournalKeys = std::vector<JournalKey>;

struct Disk {
  JournalKeys keys;
  bool full = false;
};

class StoreOnDisk final : public JournalStore {
 public:
  explicit StoreOnDisk(Disk& disk) : disk_(disk) {}
  void read_all(TornTail /*torn_tail*/, const std::function<void(JournalKey)>& take) override {
    for (const JournalKey& key : disk_.keys) take(key);
  }
  bool append(const JournalKey& key) override {
    if (!disk_.full) disk_.keys.push_back(key);
    return !disk_.full;
  }
  bool rewrite(const std::vector<const JournalKey*>& keys) override {
    disk_.keys.clear();
    for (const JournalKey* key : keys) disk_.keys.push_back(*key);
    return true;
  }
  void sync() override {}

 private:
  Disk& disk_;
};

class JournalTest : public testing::Test {
 public:
  Journal open() {
    return Journal([this] { return std::make_unique<StoreOnDisk>(disk); });
  }

  Disk disk;
  Journal journal = open();
};

TEST_F(JournalTest, WhenFullItTakesOnlyTheKeysThatItHolds) {
  EXPECT_EQ(journal.add(0, "a", true), Added::yes);
  EXPECT_EQ(journal.add(0, "a", false), Added::yes);
  EXPECT_EQ(journal.add(1, "a", false), Added::full);
  EXPECT_TRUE(journal.holds(0, "a"));
  EXPECT_FALSE(journal.holds(1, "a"));
  EXPECT_EQ(disk.keys, (JournalKeys{{0, "a"}}));
}

TEST_F(JournalTest, AReplayForgetsOnlyWhatWasDeletedAndNotWrittenAgain) {
  journal.add(0, "a", true);
  journal.add(0, "b", true);
  journal.finish_replay(journal.start_replay(10), false, true);
  EXPECT_EQ(journal.size(), 2U);
  EXPECT_EQ(journal.epoch(), 0U);
  const auto batch = journal.start_replay(10);
  journal.add(0, "b", true);
  journal.finish_replay(batch, true, true);
  EXPECT_FALSE(journal.holds(0, "a"));
  EXPECT_TRUE(journal.holds(0, "b"));
  EXPECT_EQ(journal.epoch(), 1U);
}

TEST_F(JournalTest, KeysOutliveTheProcessUntilTheyAreReplayed) {
  const std::size_t bytes_before = Journal::total_bytes();
  journal.add(3, "a", true);
  EXPECT_TRUE(open().holds(3, "a"));
  journal.finish_replay(journal.start_replay(10), true, false);
  journal.compact();
  EXPECT_EQ(open().size(), 0U);
  EXPECT_EQ(Journal::total_bytes(), bytes_before);
}

TEST_F(JournalTest, AKeyThatCouldNotBeStoredIsTriedAgain) {
  disk.full = true;
  EXPECT_EQ(journal.add(0, "a", true), Added::unwritable);
  EXPECT_EQ(journal.add(0, "a", true), Added::unwritable);
  disk.full = false;
  EXPECT_EQ(journal.add(0, "a", true), Added::yes);
  EXPECT_EQ(disk.keys, (JournalKeys{{0, "a"}}));
}

TEST_F(JournalTest, TheOldestOfManyAbandonedConnectionsLoseTheirNames) {
  for (int number = 1; number <= 10000; ++number) journal.add_abandoned(std::to_string(number));
  const std::vector<std::string> abandoned = journal.abandoned();
  EXPECT_LT(abandoned.size(), 1000U);
  EXPECT_EQ(abandoned.front(), "");
  EXPECT_EQ(abandoned.back(), "10000");
}

// Files like this are on users' disks, so it must never change.
constexpr std::string_view version_1 =
    "sluice journal 1\n"
    "\x06\x00\x00\x00\x00\x00\x82\xc2\xa5\x7b\xb7\xc4\x48\x2f"
    "user:1"
    "\x04\x00\x00\x00\x02\x01\x48\x4b\x71\xfe\xe8\xc5\x87\xd4"
    "\x00\r\n\xff"sv;
constexpr std::size_t end_of_first_record = 37;

JournalKeys version_1_keys() { return {{0, "user:1"}, {258, std::string("\x00\r\n\xff"sv)}}; }

std::pair<JournalKeys, std::size_t> decoded(std::string_view content) {
  JournalKeys keys;
  const std::size_t whole =
      journal_format::decode(content, [&](JournalKey key) { keys.push_back(std::move(key)); });
  return {keys, whole};
}

TEST(JournalFormat, ReadsAndWritesVersion1) {
  EXPECT_EQ(decoded(version_1), std::pair(version_1_keys(), version_1.size()));
  std::string written(journal_format::header);
  for (const JournalKey& key : version_1_keys()) written += journal_format::encode(key);
  EXPECT_EQ(written, version_1);
}

TEST(JournalFormat, DropsOnlyATornTail) {
  for (std::size_t size = 0; size < version_1.size(); ++size) {
    EXPECT_EQ(decoded(version_1.substr(0, size)).first.size(), size < end_of_first_record ? 0U : 1U) << size;
  }
  EXPECT_EQ(decoded(std::string(version_1) + std::string(100, '\0')).second, version_1.size());
}

TEST(JournalFormat, ARecordInsideATornNameIsNoDamage) {
  const std::string record =
      journal_format::encode({.name = journal_format::encode({.name = "inner"}) + "!"});
  EXPECT_EQ(decoded(std::string(version_1) + record.substr(0, record.size() - 1)).second, version_1.size());
}

TEST(JournalFormat, RefusesDamageBeforeTheTail) {
  for (std::size_t offset = 0; offset < end_of_first_record; ++offset) {
    std::string damaged(version_1);
    damaged[offset] ^= 1;
    EXPECT_THROW(decoded(damaged), std::runtime_error) << offset;
  }
}

}  // namespace
}  // namespace sluice::routing
