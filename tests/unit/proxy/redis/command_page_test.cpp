// Keeps the Redis half of docs/commands.md true to the command table.
#include <gtest/gtest.h>

#include <fstream>
#include <map>

#include "tests/unit/proxy/redis/command_line.h"

namespace sluice::redis {
namespace {

struct PageEntry {
  std::string heading;
  std::string description;
};

std::multimap<std::string, PageEntry, std::less<>> read_command_page() {
  std::multimap<std::string, PageEntry, std::less<>> entries;
  std::ifstream page(SLUICE_SOURCE_DIR "/docs/commands.md");
  std::string heading;
  for (std::string line; std::getline(page, line) && line != "## Memcached";) {
    if (line.starts_with("### ")) heading = line.substr(4);
    if (!line.starts_with("| `")) continue;
    const auto cells = pieces_of(line, '|');
    const auto names = pieces_of(cells.at(1), '`');
    for (std::size_t at = 1; at < names.size(); at += 2) {
      entries.emplace(names[at],
                      PageEntry{.heading = heading, .description = std::string(cells.at(2).substr(1))});
    }
  }
  return entries;
}

TEST(CommandPage, ListsEachCommandOnceUnderItsRouting) {
  const std::map<Routing, std::string_view> headings{{Routing::key, "One key"},
                                                     {Routing::keys, "Keys on one server"},
                                                     {Routing::split, "Split across servers"},
                                                     {Routing::blocking, "Blocking"},
                                                     {Routing::transaction, "Transactions"},
                                                     {Routing::subscribe, "Subscribing"},
                                                     {Routing::publish, "Publishing"},
                                                     {Routing::fleet, "The whole fleet"},
                                                     {Routing::local, "Answered by the proxy"},
                                                     {Routing::admin, "Administration"},
                                                     {Routing::refused, "Refused"}};
  const std::map<Effect, std::string_view> kinds{{Effect::read, "Read"},
                                                 {Effect::cacheable_read, "Cacheable read"},
                                                 {Effect::store, "Whole-value write"},
                                                 {Effect::update, "Update"}};
  const auto entries = read_command_page();
  EXPECT_EQ(entries.size(), all_commands().size());
  for (const Command& command : all_commands()) {
    ASSERT_EQ(entries.count(command.name), 1U) << command.name;
    const PageEntry& entry = entries.find(command.name)->second;
    EXPECT_EQ(entry.heading, headings.at(command.routing)) << command.name;
    const std::string_view opening =
        command.routing == Routing::key ? kinds.at(command.effect) : command.refusal;
    EXPECT_TRUE(entry.description.starts_with(opening)) << command.name << " should say: " << opening;
  }
}

}  // namespace
}  // namespace sluice::redis
