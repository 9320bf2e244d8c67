#include "proxy/admin/survey.h"

#include <unistd.h>

#include <ctime>
#include <fstream>
#include <unordered_map>

namespace sluice::admin {
namespace {

void list_servers(const routing::PoolPlan& pool, std::vector<ServerRow>& rows) {
  if (pool.states.empty()) return;
  const auto shares = pool.placement->shares();
  // Two members may stand for one address, and a series must not appear twice.
  std::unordered_map<const routing::ServerState*, std::size_t> places;
  for (std::size_t i = 0; i < pool.states.size(); ++i) {
    const auto [place, is_new] = places.try_emplace(pool.states[i].get(), rows.size());
    if (is_new) rows.push_back({pool.states[i].get(), pool.membership.members[i].name, 0});
    rows[place->second].share += shares[i];
  }
  for (const auto& replica : pool.replica_states) {
    if (places.try_emplace(replica.get(), rows.size()).second) rows.push_back({replica.get(), "replica", 0});
  }
}

}  // namespace

Survey::Survey(routing::Snapshot taken) : snapshot(std::move(taken)) {
  for (const auto& listener : snapshot.plan->listeners) {
    listeners.push_back(&listener);
    for (const auto& route : listener.routes) {
      routes.push_back({listener.settings, route.settings, route.stats.get()});
    }
  }
  for (const auto& [name, pool] : snapshot.plan->pools) {
    pools.push_back(&pool);
    list_servers(pool, servers);
  }
}

void Latency::add(const routing::Histogram& histogram) {
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    const auto in_bucket = histogram.buckets[i].get();
    buckets[i] += in_bucket;
    count += in_bucket;
  }
  seconds += static_cast<double>(histogram.total_nanoseconds.get()) / 1e9;
}

double Latency::upper_bound_seconds(std::size_t bucket) {
  return std::chrono::duration<double>(routing::Histogram::upper_bound(bucket)).count();
}

std::uint64_t ring_fingerprint(const routing::PoolPlan& pool) {
  return pool.states.empty() ? 0 : pool.placement->fingerprint() >> 16U;
}

std::optional<std::size_t> resident_bytes() {
  std::size_t mapped_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream file("/proc/self/statm");
  if (!(file >> mapped_pages >> resident_pages)) return std::nullopt;
  return resident_pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace sluice::admin
