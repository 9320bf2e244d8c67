// Each of mcrouter's routing prefixes becomes a listener, with as much of its routes as a table allows.
#include <fmt/format.h>

#include <algorithm>
#include <boost/json/parser.hpp>
#include <boost/json/serialize.hpp>

#include "config/import/mcrouter_routes.h"
#include "config/load.h"
#include "config/text.h"

namespace sluice::config {
namespace {

json::value parse_mcrouter_json(std::string_view text) {
  json::parse_options options;
  options.allow_comments = true;
  options.allow_trailing_commas = true;
  json::parser parser({}, options);
  boost::system::error_code error;
  const auto parsed = text.substr(0, parser.write(text, error));
  if (error)
    throw Error(
        fmt::format("line {}: not valid JSON ({})", std::ranges::count(parsed, '\n') + 1, error.message()));
  return parser.release();
}

class McrouterImport {
 public:
  Draft draft;

  void read(Properties top) {
    if (top.has("macros") || top.has("consts")) {
      throw Error(
          "macros are not expanded here; import the output of `get __mcrouter__.preprocessed_config` "
          "instead");
    }
    draft.note("",
               "KEYS WILL MOVE: Sluice hashes differently from mcrouter, so each pool of several servers "
               "starts cold");
    if (top.has("pools")) {
      const auto pools = top.take("pools", json::kind::object);
      for (const auto& entry : pools.get_object()) {
        pools_.define(entry.key(), properties_of(entry.value(), "pools." + std::string(entry.key())));
      }
    }
    routes_.name_handles(top.take("named_handles"));
    if (top.has("routes")) {
      add_routing_prefixes(top.take("routes"));
    } else {
      add_listener("main", top.take("route"), "route");
    }
    top.note_the_rest(draft);
    drop_unused_pools();
  }

 private:
  void add_routing_prefixes(const json::value& routes) {
    if (const auto* by_prefix = routes.if_object()) {
      for (const auto& entry : *by_prefix)
        add_listener(entry.key(), entry.value(), "routes." + std::string(entry.key()));
    }
    for (std::size_t i = 0; routes.is_array() && i < routes.get_array().size(); ++i) {
      auto entry = properties_of(routes.at(i), fmt::format("routes[{}]", i));
      const auto aliases = entry.take("aliases", json::kind::array).get_array();
      const bool is_named = !aliases.empty() && aliases.front().is_string();
      add_listener(is_named ? std::string_view(aliases.front().get_string()) : "main", entry.take("route"),
                   entry.where("route"));
      entry.note_the_rest(draft);
    }
    draft.note("routes",
               "routing prefixes such as /region/cluster/ are not read from keys; each has its own listener, "
               "so clients must drop the prefix and connect to that port");
  }

  void add_listener(std::string_view title, const json::value& root, const std::string& where) {
    json::array written;
    for (const auto& [prefix, place, route] : routes_.translate(root, where)) {
      if (route.empty()) {
        draft.note(place,
                   "LEFT OUT: it reaches no pool, so its keys take the next shorter prefix or get an error");
        continue;
      }
      json::object entry;
      if (!prefix.empty()) entry["prefix"] = literal(prefix);
      for (const auto& setting : loadable(route, place)) entry[setting.key()] = setting.value();
      for (auto& name : pools_named_by(entry)) used_pools_.insert(std::move(name));
      written.push_back(std::move(entry));
    }
    if (written.empty()) return;
    const auto address = fmt::format("127.0.0.1:{}", first_port + draft.listeners.size());
    const auto name = draft.claim_name(title == "main" && draft.pools.contains(title) ? "app" : title);
    draft.listeners[name] = json::object{{"listen", address}, {"routes", std::move(written)}};
    draft.note(
        where,
        fmt::format("listens on {}, since mcrouter's port and other options are not in this file", address));
  }

  // The route without the policies that the loader would refuse beside the earlier ones.
  json::object loadable(const json::object& route, const std::string& where) {
    json::object kept;
    kept["pool"] = route.at("pool");
    for (const std::string_view policy : {"replicas", "failover", "warm_up", "shadow", "ttl", "rate_limit"}) {
      if (!route.contains(policy)) continue;
      kept[policy] = route.at(policy);
      if (const auto& reason = refusal_of(kept); !reason.empty()) {
        draft.note(where, fmt::format("`{}` is not carried over: {}", policy, reason));
        kept.erase(policy);
      } else if (policy == "replicas") {
        draft.note(where,
                   fmt::format("counters and locks now live in pool {} alone; `replicas.home` changes that",
                               std::ranges::min(pools_named_by(kept))));
      } else if (policy == "failover" && !kept[policy].as_object().contains("ttl")) {
        draft.note(where, "keys now live in the gutter for at most 10s; `failover.ttl` changes that");
      }
    }
    return kept;
  }

  const std::string& refusal_of(const json::object& route) {
    const auto [entry, is_new] = refusals_.try_emplace(json::serialize(route));
    if (!is_new) return entry->second;
    Draft alone;
    for (const auto& name : pools_named_by(route)) alone.pools[name] = draft.pools.at(name);
    alone.listeners["trial"] = json::object{{"listen", "unix:trial"}, {"routes", json::array(1, route)}};
    const auto reason = alone.refusal();
    return entry->second = reason.starts_with("listeners.") ? reason.substr(reason.find(' ') + 1) : reason;
  }

  void drop_unused_pools() {
    json::object used;
    for (const auto& entry : draft.pools) {
      if (used_pools_.contains(entry.key())) {
        used[entry.key()] = entry.value();
      } else {
        draft.note("pools." + std::string(entry.key()), "left out, since no route uses it as a whole");
      }
    }
    draft.pools = std::move(used);
  }

  static constexpr std::size_t first_port = 5000;

  McrouterPools pools_{draft};
  McrouterRoutes routes_{pools_, draft};
  std::set<std::string> used_pools_;
  std::map<std::string, std::string> refusals_;
};

}  // namespace

Imported import_mcrouter(const std::string& text, const std::string& path) {
  McrouterImport importer;
  try {
    importer.read(properties_of(parse_mcrouter_json(without_byte_order_mark(text)), ""));
  } catch (const Error& error) {
    throw Error(printable(fmt::format("{}: {}", path, error.what())));
  }
  return importer.draft.finish(path);
}

}  // namespace sluice::config
