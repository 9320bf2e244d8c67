// /status. It holds totals since the start; a reader gets rates by comparing two of them.
#include <fmt/format.h>

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cmath>
#include <map>
#include <span>

#include "config/text.h"
#include "proxy/admin/reports.h"
#include "proxy/admin/survey.h"
#include "routing/core/memory.h"

namespace sluice::admin {
namespace {

namespace json = boost::json;
using config::escaped;
using routing::RouteCounters;

void set_traffic(json::object& object, std::span<const RouteRow> routes) {
  const auto total = [&](routing::Counter RouteCounters::* counter) {
    std::uint64_t sum = 0;
    for (const auto& row : routes) sum += row.stats->workers.sum(counter);
    return sum;
  };
  object["requests"] = total(&RouteCounters::requests);
  object["hits"] = total(&RouteCounters::hits);
  object["misses"] = total(&RouteCounters::misses);
  std::uint64_t errors = 0;
  for (const auto& [cause, counter] : error_causes) errors += total(counter);
  object["errors"] = errors;
}

const char* protocol_name(config::Protocol protocol) {
  return protocol == config::Protocol::redis ? "redis" : "memcached";
}

json::object route_identity(const RouteRow& row) {
  return {{"listener", escaped(row.listener->name)},
          {"prefix", escaped(row.settings->prefix)},
          {"pool", escaped(row.settings->pool)}};
}

json::object describe(const RouteRow& row) {
  auto route = route_identity(row);
  set_traffic(route, {&row, 1});
  auto& effects = route["effects"].emplace_object();
  row.stats->each_effect([&](std::string_view policy, std::string_view effect, std::uint64_t total) {
    effects[fmt::format("{}.{}", policy, effect)] = total;
  });
  return route;
}

json::object describe(const routing::ListenerPlan* listener) {
  return {{"name", escaped(listener->settings->name)},
          {"protocol", protocol_name(listener->settings->protocol)},
          {"address", escaped(listener->settings->listen.text())},
          {"clients", listener->counters->sum(&routing::ListenerCounters::clients)}};
}

json::object describe(const routing::PoolPlan* pool) {
  return {{"name", escaped(pool->settings->name)},
          {"protocol", protocol_name(pool->settings->protocol)},
          {"servers", pool->states.size()},
          {"fingerprint", ring_fingerprint(*pool)}};
}

json::object describe(const ServerRow& row) {
  const auto& state = *row.state;
  const auto latency = Latency().add(state.counters);
  return {{"pool", escaped(state.pool)},
          {"address", escaped(state.address.text())},
          {"name", escaped(row.name)},
          {"up", state.health.up()},
          {"share", row.share},
          {"requests", latency.count},
          {"seconds", latency.seconds},
          {"queued", state.counters.sum(&routing::ServerCounters::queued)},
          {"connections", state.counters.sum(&routing::ServerCounters::connections)},
          {"journal_keys", state.journal->size()}};
}

json::object total_traffic(const Survey& survey) {
  json::object totals;
  set_traffic(totals, survey.routes);
  Latency latency;
  for (const auto& row : survey.routes) latency.add(row.stats->workers);
  json::array bounds;
  for (std::size_t i = 0; i + 1 < latency.buckets.size(); ++i)
    bounds.emplace_back(Latency::upper_bound_seconds(i));
  totals["latency_bounds"] = std::move(bounds);
  totals["latency_buckets"] = json::array(latency.buckets.begin(), latency.buckets.end());
  return totals;
}

// Each worker knows only its own clients' keys.
std::vector<routing::PopularKey> merged_popular_keys(const routing::Shared& shared) {
  std::map<std::pair<const routing::RouteStats*, std::uint64_t>, std::size_t> places;
  std::vector<routing::PopularKey> keys;
  for (std::size_t worker = 0; worker < shared.workers; ++worker) {
    for (auto& key : shared.popular_keys[worker].get()) {
      const auto [place, is_new] = places.try_emplace({key.route.get(), key.hash}, keys.size());
      if (is_new) {
        keys.push_back(std::move(key));
      } else {
        keys[place->second].reads_per_second += key.reads_per_second;
        keys[place->second].writes_per_second += key.writes_per_second;
      }
    }
  }
  std::ranges::sort(keys, std::greater(), &routing::PopularKey::reads_per_second);
  return keys;
}

json::array hottest_keys(const Survey& survey, const routing::Shared& shared) {
  constexpr std::size_t most_shown = 20;
  const auto& plan = *survey.snapshot.plan;
  json::array shown;
  for (const auto& key : merged_popular_keys(shared)) {
    const auto route = std::ranges::find(survey.routes, key.route.get(), &RouteRow::stats);
    if (route == survey.routes.end()) continue;  // a reload has removed it
    auto entry = route_identity(*route);
    // Not even a hash stands in for a hidden name: short keys could be guessed from it.
    if (plan.table->admin.show_keys) entry["key"] = escaped(key.name);
    const auto& pool = plan.pools.at(route->settings->pool);
    if (!pool.states.empty() && key.name.size() < routing::Popularity::longest_name) {
      entry["server"] = escaped(pool.states[pool.placement->owner(key.name)]->address.text());
    }
    entry["reads_per_second"] = std::round(key.reads_per_second);
    entry["writes_per_second"] = std::round(key.writes_per_second);
    shown.emplace_back(std::move(entry));
    if (shown.size() == most_shown) break;
  }
  return shown;
}

json::object summarise(const Process& process, const Survey& survey) {
  const auto& snapshot = survey.snapshot;
  const auto& plan = *snapshot.plan;
  const std::chrono::duration<double> uptime = std::chrono::steady_clock::now() - process.steady_start;
  return {{"version", SLUICE_VERSION},
          {"ready", snapshot.ready},
          {"uptime_seconds", uptime.count()},
          {"workers", process.shared.workers},
          {"cpu_seconds", processor_seconds()},
          {"clients", process.shared.clients.load()},
          {"generation", plan.generation},
          {"reloads", json::object{{"ok", snapshot.reloads_ok},
                                   {"error", snapshot.reloads_failed},
                                   {"last_ok", snapshot.last_reload_ok}}},
          {"memory", json::object{{"resident", resident_bytes().value_or(0)},
                                  {"limit", plan.budget.memory},
                                  {"buffers", memory::in_use()}}},
          {"totals", total_traffic(survey)},
          {"show_keys", plan.table->admin.show_keys},
          {"hot_keys", hottest_keys(survey, process.shared)}};
}

template <class Row>
void add_list(Document& document, std::string_view name, const std::shared_ptr<const Survey>& survey,
              std::vector<Row> Survey::* rows) {
  document.add(fmt::format(",\n\"{}\":[", name));
  document.add(((*survey).*rows).size(),
               [survey, rows](std::size_t first, std::size_t last, std::string& out) {
                 for (std::size_t i = first; i < last; ++i) {
                   out += i == 0 ? "\n" : ",\n";
                   out += json::serialize(describe(((*survey).*rows)[i]));
                 }
               });
  document.add("]");
}

}  // namespace

Document status_report(const Process& process, routing::Snapshot snapshot) {
  const auto survey = std::make_shared<const Survey>(std::move(snapshot));
  auto opening = json::serialize(summarise(process, *survey));
  opening.pop_back();  // the lists go inside the same object
  Document document;
  document.add(std::move(opening));
  add_list(document, "listeners", survey, &Survey::listeners);
  add_list(document, "routes", survey, &Survey::routes);
  add_list(document, "pools", survey, &Survey::pools);
  add_list(document, "servers", survey, &Survey::servers);
  document.add("}\n");
  return document;
}

}  // namespace sluice::admin
