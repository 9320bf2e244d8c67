// INFO, CONFIG GET and the like: enough about the proxy for clients, tools and exporters to run.
#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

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
      {"Keyspace", ""},
  };
}

routing::Reply info(const Session& session, Arguments asked) {
  std::string text;
  for (const NamedText& section : info_sections(session.client)) {
    const bool wanted = asked.empty() || std::ranges::any_of(asked, [&](std::string_view word) {
                          return boost::iequals(word, section.name) || is_word(word, "ALL") ||
                                 is_word(word, "DEFAULT") || is_word(word, "EVERYTHING");
                        });
    if (wanted) text += fmt::format("{}# {}\r\n{}", text.empty() ? "" : "\r\n", section.name, section.text);
  }
  return text_reply(text, session.lane());
}

// The proxy's own values of the settings that tools ask for. It saves nothing and closes no idle client.
routing::Reply get_settings(const Session& session, Arguments patterns) {
  const pipeline::Worker& worker = session.client.worker();
  std::vector<NamedText> settings{{"save", ""},
                                  {"appendonly", "no"},
                                  {"timeout", "0"},
                                  {"maxmemory", std::to_string(worker.budget().memory)},
                                  {"maxclients", std::to_string(worker.plan().table->limits.clients)}};
  std::erase_if(settings, [&](const NamedText& setting) {
    return std::ranges::none_of(patterns, [&](std::string_view pattern) {
      return ::fnmatch(std::string(pattern).c_str(), std::string(setting.name).c_str(), FNM_CASEFOLD) == 0;
    });
  });
  BytesBuilder out;
  out << MapOf{settings.size(), session.lane()};
  for (const NamedText& setting : settings) out << Bulk{setting.name} << Bulk{setting.text};
  return built_reply(out);
}

// The answers that need no permission, to commands that are otherwise administrative.
std::optional<routing::Reply> harmless_answer(const Session& session, const Command& command,
                                              Arguments words) {
  const std::string_view subcommand = words[1];
  if (command.name == "CONFIG") {
    if (!is_word(subcommand, "GET")) return std::nullopt;
    return words.size() < 3 ? wrong_arity_error("config|get") : get_settings(session, words.subspan(2));
  }
  if (is_word(subcommand, "LEN")) return integer_reply(0);
  if (is_word(subcommand, "HISTOGRAM")) return literal_reply(session.lane().resp3 ? "%0\r\n" : "*0\r\n");
  if (is_word(subcommand, "GET") || is_word(subcommand, "LATEST") || is_word(subcommand, "HISTORY")) {
    return literal_reply("*0\r\n");
  }
  return std::nullopt;
}

routing::Reply time_reply(Duration unix_time) {
  BytesBuilder out;
  return built_reply(out << ArrayOf{2} << Bulk{std::to_string(unix_time / 1s)}
                         << Bulk{std::to_string(unix_time % 1s / 1us)});
}

}  // namespace

void run_introspection(Session& session, Call& call, const Command& command, Arguments words) {
  pipeline::Client& client = session.client;
  if (command.name == "INFO") return call.complete(info(session, words.subspan(1)));
  if (command.name == "TIME") return call.complete(time_reply(client.loop().unix_time()));
  if (command.name == "ROLE") return call.complete(literal_reply("*3\r\n$6\r\nmaster\r\n:0\r\n*0\r\n"));
  if (command.name == "COMMAND") {
    // The servers' own description is the right one for whatever version they run.
    routing::Server* server = any_shard(client.routes()).server;
    return server == nullptr ? call.complete(no_servers_error()) : server->send(call);
  }
  if (!is_allowed(client, command)) {
    if (auto reply = harmless_answer(session, command, words)) return call.complete(*std::move(reply));
  }
  run_administrative(session, call, command);
}

}  // namespace sluice::redis
