#include "config/import/mcrouter_routes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "config/load.h"

namespace sluice::config {
namespace {

using Flat = McrouterRoutes::Flat;

constexpr std::string_view each_server = "Pool|";

std::string text_of(const json::value& value) { return std::string(value.as_string()); }

std::string seconds_text(double seconds) { return fmt::format("{:.0f}s", seconds); }

Flat route_to(const std::string& pool) {
  Flat route;
  route["pool"] = pool;
  return route;
}

// The pools that hold the route's keys in full.
std::vector<std::string> full_copies(const Flat& route) {
  if (route.empty()) return {};
  std::vector<std::string> names{text_of(route.at("pool"))};
  if (const auto* replicas = route.if_contains("replicas")) {
    for (const auto& name : replicas->at("pools").as_array()) names.push_back(text_of(name));
  }
  return names;
}

void add_replicas(Flat& route, const std::vector<std::string>& pools) {
  const auto held = full_copies(route);
  std::set<std::string> known(held.begin(), held.end());
  json::array replicas(held.begin() + 1, held.end());
  for (const auto& name : pools) {
    if (known.insert(name).second) replicas.emplace_back(name);
  }
  if (!replicas.empty()) route["replicas"].emplace_object()["pools"] = std::move(replicas);
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

}  // namespace

std::vector<std::string> pools_named_by(const json::object& route) {
  auto names = full_copies(route);
  for (const auto& [policy, key] :
       {std::pair{"failover", "gutter"}, {"warm_up", "from"}, {"shadow", "pool"}}) {
    if (route.contains(policy)) names.push_back(text_of(route.at(policy).at(key)));
  }
  return names;
}

void McrouterRoutes::name_handles(const json::value& handles) {
  if (const auto* by_name = handles.if_object()) {
    for (const auto& entry : *by_name) named_[entry.key()] = entry.value();
  } else if (const auto* listed = handles.if_array()) {
    for (const auto& handle : *listed)
      named_[properties_of(handle, "named_handles").take_text("name")] = handle;
  }
}

Properties McrouterRoutes::resolve(const json::value& handle, const std::string& where) {
  constexpr int most_handles = 100'000;
  if (++handles_seen_ > most_handles)
    throw Error(fmt::format("the routes expand to over {} handles", most_handles));
  if (!handle.is_string()) {
    auto properties = properties_of(handle, where);
    if (properties.has("name")) named_.emplace(properties.take_text("name"), handle);
    return properties;
  }
  auto text = text_of(handle);
  if (const auto found = named_.find(text); found != named_.end()) {
    if (!found->second.is_string()) return resolve(found->second, where);
    text = text_of(found->second);
  }
  const auto bar = text.find('|');
  if (bar == std::string::npos && !text.ends_with("Route")) {
    throw Error(fmt::format("{}: there is no route handle named \"{}\"", where, text));
  }
  json::object object;
  object["type"] = text.substr(0, bar);
  if (bar != std::string::npos) {
    object[is_one_of(text.substr(0, bar), {"Pool", "PoolRoute"}) ? "pool" : "children"] =
        text.substr(bar + 1);
  }
  return {std::move(object), where};
}

std::vector<McrouterRoutes::Prefixed> McrouterRoutes::translate(const json::value& root,
                                                                const std::string& where) {
  auto handle = resolve(root, where);
  // Old files give a selector no type.
  const auto type = Properties(handle).take("type");
  if (!type.is_null() && type != "PrefixSelectorRoute") return {{"", where, flatten(std::move(handle))}};

  handle.take("type");
  std::vector<Prefixed> routes;
  if (handle.has("policies")) {
    const auto policies = handle.take("policies", json::kind::object);
    for (const auto& entry : policies.get_object()) {
      const auto place = fmt::format("{}[\"{}\"]", handle.where("policies"), std::string_view(entry.key()));
      routes.push_back({entry.key(), place, flatten(entry.value(), place)});
    }
  }
  if (handle.has("wildcard"))
    routes.push_back({"", handle.where("wildcard"), flatten_child(handle, "wildcard")});
  handle.note_the_rest(draft_);
  return routes;
}

Flat McrouterRoutes::flatten(const json::value& handle, const std::string& where) {
  return flatten(resolve(handle, where));
}

Flat McrouterRoutes::flatten(Properties handle) {
  constexpr int deepest = 32;
  if (++depth_ > deepest)
    throw Error(fmt::format("{}: a route handle seems to contain itself", handle.where()));
  auto route = by_type(handle.take_text("type"), handle);
  if (!route.empty()) {
    add_shadow(route, handle);
    add_rates(route, handle);
    handle.note_the_rest(draft_);
  }
  --depth_;
  return route;
}

Flat McrouterRoutes::flatten_child(Properties& handle, std::string_view key) {
  return flatten(handle.take(key), handle.where(key));
}

std::vector<Flat> McrouterRoutes::flatten_list(Properties& handle, std::string_view key) {
  const auto value = handle.take(key);
  const auto children = value.is_array() ? value.get_array() : json::array(1, value);
  std::vector<Flat> routes;
  for (std::size_t i = 0; i < children.size(); ++i) {
    const auto where = value.is_array() ? fmt::format("{}[{}]", handle.where(key), i) : handle.where(key);
    if (children[i].is_string() && children[i].get_string().starts_with(each_server)) {
      for (const auto& name : pools_.one_by_one(text_of(children[i]).substr(each_server.size()), where)) {
        routes.push_back(route_to(name));
      }
    } else if (auto route = flatten(children[i], where); !route.empty()) {
      routes.push_back(std::move(route));
    }
  }
  return routes;
}

std::string McrouterRoutes::pool_only(const Flat& route, const std::string& where) {
  auto pool = text_of(route.at("pool"));
  for (const auto& entry : route) {
    if (entry.key() == "pool") continue;
    draft_.note(
        where,
        fmt::format(
            "what would be `{}` on pool {} is not carried over, since policies belong to a whole route",
            std::string_view(entry.key()), pool));
  }
  return pool;
}

Flat McrouterRoutes::by_type(const std::string& type, Properties& handle) {
  const auto& where = handle.where();
  if (is_one_of(type, {"Pool", "PoolRoute"})) return pool_route(handle);
  if (is_one_of(type, {"OperationSelectorRoute", "PrefixPolicyRoute"})) return by_operation(handle);
  if (type == "WarmUpRoute") return warmed(handle, "cold", "warm");
  if (type == "MigrateRoute") {
    draft_.note(where,
                "MigrateRoute became `warm_up`, which starts at once; remove it when the new pool is warm");
    return warmed(handle, "to", "from");
  }
  if (is_one_of(type,
                {"AllSyncRoute", "AllFastestRoute", "AllInitialRoute", "AllMajorityRoute", "AllAsyncRoute",
                 "MissFailoverRoute", "LatestRoute", "RandomRoute", "HostIdRoute", "LoadBalancerRoute"})) {
    if (type != "AllSyncRoute") {
      draft_.note(
          where, type + " became `replicas`: writes reach every pool, and reads go to the first healthy one");
    }
    return replicated(flatten_list(handle, "children"), where);
  }
  if (type == "FailoverRoute") {
    const auto children = flatten_list(handle, "children");
    if (children.size() == 2) return with_gutter(children.front(), {children.back()}, where);
    if (children.size() > 2)
      draft_.note(where, "a FailoverRoute of over two children became `replicas`: writes reach every pool");
    return replicated(children, where);
  }
  if (type == "FailoverWithExptimeRoute") {
    auto route = flatten_child(handle, "normal");
    if (handle.has("failover"))
      route = with_gutter(std::move(route), flatten_list(handle, "failover"), where);
    const auto seconds = handle.has("failover_exptime") ? handle.take_number("failover_exptime") : 60;
    if (route.contains("failover") && seconds > 0)
      route["failover"].as_object()["ttl"] = seconds_text(seconds);
    return route;
  }
  if (type == "HashRoute") {
    const auto children = Properties(handle).take("children");
    if (children.is_string() && children.get_string().starts_with(each_server))
      return flatten_child(handle, "children");
  }
  const auto* const inner = type == "L1L2CacheRoute" ? "l2" : handle.has("child") ? "child" : "target";
  auto route = handle.has(inner) ? flatten_child(handle, inner) : Flat();
  if (type == "ModifyExptimeRoute" && !route.empty()) {
    add_expiry(route, handle);
  } else if (!is_one_of(type, {"RateLimitRoute", "ShadowRoute"})) {
    draft_.note(where, type + (route.empty() ? " is not carried over"
                                             : fmt::format(" is not carried over, only its `{}`", inner)));
  }
  return route;
}

Flat McrouterRoutes::pool_route(Properties& handle) {
  const auto pool = handle.take("pool");
  if (pool.is_string()) return route_to(pools_.whole(text_of(pool), handle.where()));
  auto definition = properties_of(pool, handle.where("pool"));
  const auto name = definition.take_text("name");
  pools_.define(name, std::move(definition));
  return route_to(pools_.whole(name, handle.where()));
}

Flat McrouterRoutes::replicated(const std::vector<Flat>& children, const std::string& where) {
  if (children.empty()) return {};
  auto route = children.front();
  std::vector<std::string> pools;
  for (std::size_t i = 1; i < children.size(); ++i) pools.push_back(pool_only(children[i], where));
  add_replicas(route, pools);
  return route;
}

Flat McrouterRoutes::with_gutter(Flat route, const std::vector<Flat>& spares, const std::string& where) {
  if (route.empty() || spares.empty()) return route;
  for (std::size_t i = route.contains("failover") ? 0 : 1; i < spares.size(); ++i) {
    draft_.note(where, fmt::format("failover to {} is not carried over, since a route has one gutter",
                                   text_of(spares[i].at("pool"))));
  }
  if (route.contains("failover")) return route;
  // A ModifyExptimeRoute round the spare is the long way to write FailoverWithExptimeRoute.
  auto spare = spares.front();
  json::object failover;
  if (spare.contains("ttl")) failover["ttl"] = spare.at("ttl").at("max");
  spare.erase("ttl");
  failover["gutter"] = pool_only(spare, where);
  route["failover"] = std::move(failover);
  return route;
}

Flat McrouterRoutes::warmed(Properties& handle, std::string_view cold, std::string_view warm) {
  auto route = flatten_child(handle, cold);
  const auto source = flatten_child(handle, warm);
  if (route.empty() || source.empty()) return route;
  json::object warm_up;
  warm_up["from"] = pool_only(source, handle.where(warm));
  if (const auto seconds = handle.has("exptime") ? handle.take_number("exptime") : 0; seconds > 0) {
    warm_up["ttl"] = seconds_text(seconds);
  }
  route["warm_up"] = std::move(warm_up);
  return route;
}

// A route treats all operations alike, so this starts from the reads and adds what the others need.
Flat McrouterRoutes::by_operation(Properties& handle) {
  std::vector<std::pair<std::string, Flat>> operations;
  if (handle.has("operation_policies")) {
    const auto policies = handle.take("operation_policies", json::kind::object);
    for (const auto& entry : policies.get_object()) {
      const auto where = handle.where("operation_policies." + std::string(entry.key()));
      operations.emplace_back(entry.key(), flatten(entry.value(), where));
    }
  }
  if (handle.has("default_policy"))
    operations.emplace_back("default_policy", flatten_child(handle, "default_policy"));
  std::erase_if(operations, [](const auto& each) { return each.second.empty(); });
  if (operations.empty()) return {};
  std::ranges::sort(operations, {}, [](const auto& each) {
    return std::tuple(each.first != "get", each.first != "default_policy", each.first);
  });

  auto route = operations.front().second;
  for (const auto& [operation, other] : operations) {
    auto copies = full_copies(other);
    if (route.contains("warm_up")) std::erase(copies, text_of(route.at("warm_up").at("from")));
    const bool only_deletes_gutter = operation == "delete" && route.contains("failover");
    if (only_deletes_gutter) std::erase(copies, text_of(route.at("failover").at("gutter")));
    add_replicas(route, copies);
    for (const auto& entry : other) route.emplace(entry.key(), entry.value());
    if (const auto* failover = route.if_contains("failover");
        failover != nullptr && std::ranges::count(full_copies(route), text_of(failover->at("gutter"))) != 0) {
      route.erase("failover");
    }
  }
  for (const auto& [operation, other] : operations) {
    if (other == route) continue;
    draft_.note(handle.where(), fmt::format("operations are not routed apart: all go to {}",
                                            fmt::join(full_copies(route), ", ")));
  }
  return route;
}

void McrouterRoutes::add_shadow(Flat& route, Properties& handle) {
  if (!handle.has("shadows")) return;
  const auto shadows = handle.take("shadows", json::kind::array).get_array();
  for (std::size_t i = 0; i < shadows.size(); ++i) {
    auto shadow = properties_of(shadows[i], fmt::format("{}[{}]", handle.where("shadows"), i));
    const auto target = flatten_child(shadow, "target");
    const auto range = shadow.take("key_fraction_range");
    const bool has_range = range.is_array() && range.get_array().size() == 2 && range.at(0).is_number() &&
                           range.at(1).is_number();
    if (target.empty() || route.contains("shadow") || !has_range) {
      draft_.note(shadow.where(),
                  "not carried over; a route has one shadow, which needs a pool and a key_fraction_range");
      continue;
    }
    const auto share = range.at(1).to_number<double>() - range.at(0).to_number<double>();
    route["shadow"] = json::object{{"pool", pool_only(target, shadow.where())}, {"percent", share * 100}};
    shadow.note_the_rest(draft_);
  }
}

void McrouterRoutes::add_rates(Flat& route, Properties& handle) {
  if (!handle.has("rates")) return;
  auto rates = properties_of(handle.take("rates"), handle.where("rates"));
  double per_second = 0;
  double burst = 0;
  for (const std::string kind : {"gets", "sets", "deletes"}) {
    if (!rates.has(kind + "_rate")) {
      return draft_.note(rates.where(),
                         fmt::format("not carried over, since `rate_limit` would also limit {}", kind));
    }
    const auto rate = rates.take_number(kind + "_rate");
    per_second += rate;
    burst += rates.has(kind + "_burst") ? rates.take_number(kind + "_burst") : rate;
  }
  route["rate_limit"] = json::object{{"per_second", per_second}, {"burst", burst}};
  draft_.note(rates.where(), "became one `rate_limit`, their sum, for the whole proxy");
}

void McrouterRoutes::add_expiry(Flat& route, Properties& handle) {
  const auto seconds = handle.take_number("exptime");
  if (seconds <= 0)
    return draft_.note(handle.where("exptime"), "not carried over; `ttl` only shortens expiry times");
  route["ttl"] = json::object{{"default", seconds_text(seconds)}, {"max", seconds_text(seconds)}};
  if (handle.take("action") != "min")
    draft_.note(handle.where(), "became `ttl`, which keeps an expiry time that is shorter");
}

}  // namespace sluice::config
