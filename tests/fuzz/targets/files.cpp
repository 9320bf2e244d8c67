// The two files that the proxy reads: a journal and a route table.
#include <stdexcept>

#include "config/load.h"
#include "routing/core/journal_format.h"
#include "tests/fuzz/targets/pieces.h"
#include "tests/fuzz/targets/targets.h"

namespace sluice::fuzz {
namespace {

namespace format = routing::journal_format;

// The part of `content` that is read as whole, or none when it is refused.
std::optional<std::string_view> whole_part(std::string_view content) {
  std::string encoded(format::header);
  try {
    const std::size_t size =
        format::decode(content, [&](const auto& key) { encoded += format::encode(key); });
    require(size == 0 ? encoded == format::header : content.substr(0, size) == encoded,
            "the keys that are read are exactly those that were written");
    return content.substr(0, size);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace

void journal(std::string_view input) {
  whole_part(input);

  // Checksums are hard to guess, so the input also serves as the keys of a sound journal.
  std::string content(format::header);
  std::size_t last_record = 0;
  for (const std::string_view name : cut(input)) {
    last_record = content.size();
    content += format::encode({static_cast<std::uint16_t>(name.size()), std::string(name)});
  }
  require(whole_part(content) == content, "a sound journal is read whole");
  if (input.empty()) return;
  const std::size_t choice = std::hash<std::string>()(content);
  const std::string_view torn =
      std::string_view(content).substr(0, last_record + choice % (content.size() - last_record));
  require(whole_part(torn) == torn.substr(0, last_record), "a torn tail costs only its own key");
  content[choice % last_record] ^= 1;
  require(!whole_part(content), "damage before the last record is refused");
}

void route_table(std::string_view input) {
  // These settings would have it open whichever files the input names.
  if (input.find("_file") != std::string_view::npos || input.find("tls") != std::string_view::npos) return;
  std::optional<config::Table> table;
  try {
    table = config::load_text(std::string(input), "fuzz.yaml",
                              [](std::string_view name) { return name == "PORT" ? "6379" : nullptr; });
  } catch (const config::Error& error) {
    require(std::string_view(error.what()).starts_with("fuzz.yaml:"), "a refusal names the file");
    return;
  }
  require(!table->listeners.empty(), "a table has a listener");
  for (const config::Listener& listener : table->listeners) {
    require(config::successor_of(listener, *table) == &listener, "listeners can be told apart");
    for (const auto& route : listener.routes) {
      const auto pool = table->pools.find(route.pool);
      require(pool != table->pools.end() && pool->second.protocol == listener.protocol,
              "a route leads to a pool of its listener's protocol");
    }
  }
  config::check_reload(*table, *table);
}

}  // namespace sluice::fuzz
