#include "routing/core/window_record.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "routing/core/journal_format.h"
#include "routing/core/state_directory.h"
#include "tests/unit/routing/hand_loop.h"

namespace sluice::routing {
namespace {

constexpr std::string_view stored_window =
    R"(4200000 "main" 1 2 3 "{}" 0 "[::1]:1" "" 1 "b:2" "the \"b\"" 2)";

std::string file_of(std::string_view window) {
  return std::string(journal_format::header) + journal_format::encode({.name = std::string(window)});
}

class StoredWindows : public testing::Test {
 public:
  StoredWindows() {
    shared.open_journal = [this](const std::string& name) { return directory.open_journal(name); };
  }
  ~StoredWindows() override { std::filesystem::remove_all(path); }

  std::vector<PastPlacement> recall_from(std::string_view content) {
    std::ofstream(file) << content;
    return WindowRecord(loop, shared).recall();
  }

  const std::filesystem::path path = testing::TempDir() + "sluice-windows-" + std::to_string(::getpid());
  const std::filesystem::path file = path / "windows.journal";
  StateDirectory directory{path};
  HandLoop loop;
  Shared shared{1};
};

TEST_F(StoredWindows, KeepTheirFormat) {
  const auto past = recall_from(file_of(stored_window));
  ASSERT_EQ(past.size(), 1U);
  EXPECT_EQ(past[0].until, loop.now() + 10min);
  EXPECT_EQ(past[0].pool->servers, (std::vector<config::Server>{{{"::1", 1}}, {{"b", 2}, "the \"b\"", 2}}));

  std::filesystem::remove(file);
  auto table = std::make_shared<config::Table>();
  config::Pool& pool = table->pools["main"] = *past[0].pool;
  pool.resize_window = 10min;
  WindowRecord record(loop, shared);
  EXPECT_TRUE(record.recall().empty());
  record.follow(make_plan({.table = table}, nullptr, shared));
  std::ifstream written(file);
  EXPECT_EQ(std::string(std::istreambuf_iterator(written), {}), file_of(stored_window));
}

TEST_F(StoredWindows, AreRefusedWhenCutShortOrDamagedAnywhere) {
  const std::string whole = file_of(stored_window);
  for (std::size_t offset = 0; offset < whole.size(); ++offset) {
    std::string damaged = whole;
    damaged[offset] ^= 1;
    EXPECT_THROW(recall_from(damaged), std::runtime_error) << offset;
    EXPECT_THROW(recall_from(whole.substr(0, offset)), std::runtime_error) << offset;
  }
}

TEST_F(StoredWindows, AreRefusedWhenNoKeyCouldBePlacedByThem) {
  for (const std::string servers : {"", R"( "a:1" "" 1 more)", R"( "no port" "" 1)", R"( "a:1" "" 0)"}) {
    EXPECT_THROW(recall_from(file_of(R"(4200000 "main" 0 0 0 "" 0)" + servers)), std::runtime_error)
        << servers;
  }
}

}  // namespace
}  // namespace sluice::routing
