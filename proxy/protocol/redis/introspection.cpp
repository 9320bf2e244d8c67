// INFO, TIME, ROLE and COMMAND: enough about the proxy for clients, tools and exporters to run.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <map>

#include "proxy/pipeline/broadcast.h"
#include "proxy/pipeline/worker.h"
#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/session.h"

namespace sluice::redis {
namespace {

struct NamedText {
  std::string_view name;
  std::string text;
};

std::vector<NamedText> info_sections(const pipeline::Client& client) {
  using routing::ListenerCounters;
  using routing::RouteCounters;
  const pipeline::Worker& worker = client.worker();
  const routing::ListenerPlan& listener = client.routes().plan();
  const auto over_routes = [&](routing::Counter RouteCounters::* counter) {
    std::uint64_t total = 0;
    for (const auto& route : listener.routes) total += route.stats->workers.sum(counter);
    return total;
  };
  const auto uptime = client.loop().now() - worker.started_at();
  const auto rejected =
      listener.counters->sum([](const ListenerCounters& counters) -> const routing::Counter& {
        return counters.evictions[static_cast<std::size_t>(routing::Eviction::too_many_clients)];
      });
  return {
      {"Server", fmt::format("redis_version:{}\r\nsluice_version:{}\r\nredis_mode:standalone\r\nos:Linux\r\n"
                             "arch_bits:{}\r\nprocess_id:{}\r\ntcp_port:{}\r\nuptime_in_seconds:{}\r\n"
                             "uptime_in_days:{}\r\n",
                             reported_version, SLUICE_VERSION, 8 * sizeof(void*), ::getpid(),
                             listener.settings->listen.port, uptime / 1s, uptime / 24h)},
      {"Clients",
       fmt::format("connected_clients:{}\r\nmaxclients:{}\r\n",
                   listener.counters->sum(&ListenerCounters::clients), worker.plan().table->limits.clients)},
      {"Memory", fmt::format("used_memory:{}\r\nmaxmemory:{}\r\n", memory::in_use(), worker.budget().memory)},
      {"Persistence", "loading:0\r\nasync_loading:0\r\n"},
      {"Stats",
       fmt::format(
           "total_connections_received:{}\r\ntotal_commands_processed:{}\r\n"
           "rejected_connections:{}\r\nkeyspace_hits:{}\r\nkeyspace_misses:{}\r\n",
           listener.counters->sum(&ListenerCounters::accepted),
           over_routes(&RouteCounters::requests) + listener.counters->sum(&ListenerCounters::local_requests),
           rejected, over_routes(&RouteCounters::hits), over_routes(&RouteCounters::misses))},
      {"Replication", "role:master\r\nconnected_slaves:0\r\n"},
      {"Cluster", "cluster_enabled:0\r\n"},
  };
}

std::uint64_t number_after(std::string_view label, std::string_view line) {
  std::uint64_t number = 0;
  if (const std::size_t at = line.find(label); at != std::string_view::npos) {
    std::from_chars(line.data() + at + label.size(), line.data() + line.size(), number);
  }
  return number;
}

// Adds up the servers' lines, which read "db0:keys=5,expires=2,avg_ttl=900".
std::string merge_keyspaces(const Vector<routing::Reply>& replies) {
  struct Totals {
    std::uint64_t keys = 0;
    std::uint64_t expiring = 0;
    double time_to_live = 0;
  };
  std::map<std::uint64_t, Totals> databases;
  for (const routing::Reply& reply : replies) {
    for (const std::string_view line : pieces_of(Reader(reply.bytes).text(), '\n')) {
      if (!line.starts_with("db")) continue;
      Totals& totals = databases[number_after("db", line)];
      const std::uint64_t expiring = number_after(",expires=", line);
      totals.keys += number_after(":keys=", line);
      totals.expiring += expiring;
      totals.time_to_live +=
          static_cast<double>(expiring) * static_cast<double>(number_after(",avg_ttl=", line));
    }
  }
  std::string text;
  for (const auto& [database, totals] : databases) {
    text += fmt::format("db{}:keys={},expires={},avg_ttl={:.0f}\r\n", database, totals.keys, totals.expiring,
                        totals.time_to_live / std::max(1.0, static_cast<double>(totals.expiring)));
  }
  return text;
}

// Clients send a bare INFO as they connect, so that asks no server.
Job info(pipeline::Client& client, Call& call) {
  const auto words = arguments_of(call.bytes);
  const auto names = [&words](std::string_view section) {
    return std::any_of(words.begin() + 1, words.end(),
                       [section](auto word) { return boost::iequals(word, section); });
  };
  const bool everything = names("all") || names("everything");
  std::vector<NamedText> sections = info_sections(client);
  if (!everything && words.size() > 1 && !names("default")) {
    std::erase_if(sections, [&](const NamedText& section) { return !names(section.name); });
  }
  if (everything || names("keyspace")) {
    co_await client.barrier(call);
    const routing::Request question{.bytes = encode_command({"INFO", "keyspace"})};
    const auto servers = pipeline::servers_of(client.routes().pools());
    const auto replies = co_await pipeline::broadcast(question, servers);
    if (routing::Reply worst = pipeline::worst_of(client, replies); worst.succeeded()) {
      sections.push_back({"Keyspace", merge_keyspaces(replies)});
    } else if (!everything) {
      co_return call.complete(std::move(worst));
    }
  }
  std::string text;
  for (const NamedText& section : sections) {
    text += fmt::format("{}# {}\r\n{}", text.empty() ? "" : "\r\n", section.name, section.text);
  }
  call.complete(text_reply(text, call.lane));
}

routing::Reply time_reply(Duration unix_time) {
  BytesBuilder out;
  return built_reply(out << ArrayOf{2} << Bulk{std::to_string(unix_time / 1s)}
                         << Bulk{std::to_string(unix_time % 1s / 1us)});
}

}  // namespace

void run_introspection(Session& session, Call& call, const Command& command) {
  pipeline::Client& client = session.client;
  if (command.name == "TIME") return call.complete(time_reply(client.loop().unix_time()));
  if (command.name == "ROLE") return call.complete(literal_reply("*3\r\n$6\r\nmaster\r\n:0\r\n*0\r\n"));
  if (command.name == "COMMAND") {
    // The servers' own description is the right one for whatever version they run.
    routing::Server* server = any_shard(client.routes()).server;
    return server == nullptr ? call.complete(no_servers_error()) : server->send(call);
  }
  info(client, call);
}

}  // namespace sluice::redis
