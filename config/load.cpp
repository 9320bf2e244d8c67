#include "config/load.h"

#include <fmt/format.h>

#include "config/keys/keys.h"
#include "config/rules/rules.h"
#include "config/text.h"

namespace sluice::config {
namespace {

// Judged by the text, since the comments that mcrouter allows are not YAML.
bool looks_like_mcrouter(std::string_view text) {
  return text.find("listeners") == std::string_view::npos && text.find("\"route") != std::string_view::npos;
}

bool looks_like_twemproxy(const Place& root) {
  if (root.has("listeners")) return false;
  for (std::size_t i = 0; i < root.node().children.size(); ++i) {
    if (root.at(i).has("listen") && root.at(i).has("servers")) return true;
  }
  return false;
}

[[noreturn]] void suggest_import(std::string_view proxy, const std::string& path) {
  throw Error(printable(fmt::format(
      "{1}: has no `listeners`, and looks like {0}'s configuration; convert it with `sluice import {0} {1}`",
      proxy, path)));
}

Table load(const std::string& text, Reading reading) {
  if (looks_like_mcrouter(text)) suggest_import("mcrouter", reading.path);
  const auto document = parse_document(text, reading.path);
  const Place root(reading, *document);
  if (looks_like_twemproxy(root)) suggest_import("twemproxy", reading.path);
  Table table;
  if (document->kind == Node::Kind::null) {
    root.refuse("the route table is empty; add `pools` and `listeners`");
  } else {
    table_type().read(root, table);
  }
  reading.throw_mistakes();

  for (auto& listener : table.listeners) {
    const auto pool = table.pools.find(listener.routes.front().pool);
    if (pool != table.pools.end()) listener.protocol = pool->second.protocol;
  }
  check_routes(root, table);
  check_overlaps(root, table);
  check_addresses(root, table);
  reading.throw_mistakes();
  return table;
}

}  // namespace

Table load_file(const std::string& path, const std::function<void(const std::string&)>& before_reading) {
  if (before_reading) before_reading(path);
  return load(read_file(path), {.path = path, .environment = std::getenv, .before_reading = before_reading});
}

Table load_text(const std::string& text, const std::string& path,
                const std::function<const char*(const char*)>& environment) {
  return load(text, {.path = path, .environment = environment});
}

}  // namespace sluice::config
