#include "proxy/protocol/memcached/calls.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>

#include "proxy/pipeline/broadcast.h"
#include "proxy/pipeline/worker.h"
#include "proxy/protocol/memcached/syntax.h"

namespace sluice::memcached {
namespace {

std::string whole_seconds(Duration duration) {
  return std::to_string(std::chrono::duration_cast<std::chrono::seconds>(duration).count());
}

Statistics general_statistics(const pipeline::Client& client) {
  const routing::ListenerPlan& listener = client.routes().plan();
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  for (const routing::RoutePlan& route : listener.routes) {
    hits += route.stats->workers.sum(&routing::RouteCounters::hits);
    misses += route.stats->workers.sum(&routing::RouteCounters::misses);
  }
  const pipeline::Worker& worker = client.worker();
  return {
      {"pid", std::to_string(getpid())},
      {"uptime", whole_seconds(client.loop().now() - worker.started_at())},
      {"time", whole_seconds(client.loop().unix_time())},
      {"version", std::string(advertised_version)},
      {"sluice_version", SLUICE_VERSION},
      {"pointer_size", std::to_string(sizeof(void*) * CHAR_BIT)},
      {"max_connections", std::to_string(worker.plan().table->limits.clients)},
      {"curr_connections", std::to_string(listener.counters->sum(&routing::ListenerCounters::clients))},
      {"total_connections", std::to_string(listener.counters->sum(&routing::ListenerCounters::accepted))},
      {"cmd_get", std::to_string(hits + misses)},
      {"get_hits", std::to_string(hits)},
      {"get_misses", std::to_string(misses)},
      {"auth_errors", std::to_string(listener.counters->sum(&routing::ListenerCounters::auth_failures))},
      {"limit_maxbytes", std::to_string(worker.budget().memory)},
      {"threads", std::to_string(worker.shared.workers)},
      {"bytes", std::to_string(memory::in_use())},
  };
}

}  // namespace

Job flush_all(pipeline::Client& client, pipeline::Call& call, std::int32_t delay) {
  BytesBuilder line;
  line << "flush_all " << std::max(delay, 0) << line_end;
  Command{line.finish(), Form::line, routing::Kind::remove}.move_into(call);
  co_await client.barrier(call);
  routing::Reply reply = co_await pipeline::flush_everything(client, call);
  call.complete(std::move(reply));
}

std::optional<Statistics> statistics(const pipeline::Client& client, std::string_view group) {
  if (group.empty()) return general_statistics(client);
  if (group == "settings") {
    const pipeline::Worker& worker = client.worker();
    return Statistics{{"maxbytes", std::to_string(worker.budget().memory)},
                      {"maxconns", std::to_string(worker.plan().table->limits.clients)},
                      {"num_threads", std::to_string(worker.shared.workers)},
                      {"flush_enabled", client.routes().settings().allow_flush ? "yes" : "no"}};
  }
  constexpr std::array<std::string_view, 8> empty_groups{"items",    "slabs",     "sizes", "conns",
                                                         "extstore", "cachedump", "reset", "detail"};
  if (std::ranges::find(empty_groups, group) == empty_groups.end()) return std::nullopt;
  return Statistics{};
}

}  // namespace sluice::memcached
