// CONFIG, DEBUG, SAVE and the like: sent to every server when the listener allows it. Otherwise tools get
// the few answers that they need to run, and the rest is refused.
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "proxy/pipeline/broadcast.h"
#include "proxy/pipeline/worker.h"
#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/session.h"

namespace sluice::redis {
namespace {

// The proxy's own values of the settings that tools ask for. It saves nothing and closes no idle client.
routing::Reply get_settings(const Session& session, Arguments patterns) {
  const pipeline::Worker& worker = session.client.worker();
  using Setting = std::pair<std::string, std::string>;
  std::vector<Setting> settings{{"save", ""},
                                {"appendonly", "no"},
                                {"timeout", "0"},
                                {"maxmemory", std::to_string(worker.budget().memory)},
                                {"maxclients", std::to_string(worker.plan().table->limits.clients)}};
  std::erase_if(settings, [&](const Setting& setting) {
    return std::ranges::none_of(patterns, [&](std::string_view pattern) {
      return ::fnmatch(std::string(pattern).c_str(), setting.first.c_str(), FNM_CASEFOLD) == 0;
    });
  });
  BytesBuilder out;
  out << MapOf{settings.size(), session.lane()};
  for (const auto& [name, value] : settings) out << Bulk{name} << Bulk{value};
  return built_reply(out);
}

// The answers that need no permission, to commands that are otherwise administrative.
std::optional<routing::Reply> harmless_answer(const Session& session, const Command& command,
                                              Arguments words) {
  if (!is_any_word(command.name, {"CONFIG", "SLOWLOG", "LATENCY"})) return std::nullopt;
  const std::string_view subcommand = words[1];
  if (command.name == "CONFIG") {
    if (!is_word(subcommand, "GET")) return std::nullopt;
    return words.size() < 3 ? wrong_arity_error("config|get") : get_settings(session, words.subspan(2));
  }
  if (is_word(subcommand, "LEN")) return integer_reply(0);
  if (is_word(subcommand, "HISTOGRAM")) return literal_reply(session.lane().resp3 ? "%0\r\n" : "*0\r\n");
  if (is_any_word(subcommand, {"GET", "LATEST", "HISTORY"})) return literal_reply("*0\r\n");
  return std::nullopt;
}

routing::Reply without_secrets(const routing::Reply& settings, routing::Lane lane) {
  Reader reader(settings.bytes);
  BytesBuilder kept;
  std::size_t count = 0;
  for (std::size_t left = reader.enter(); left >= 2; left -= 2) {
    const std::string_view name = reader.text();
    const std::string_view value = reader.value();
    // Servers echo the name in the letter case that was asked for.
    const auto mentions = [name](std::string_view word) { return boost::icontains(name, word); };
    if (mentions("pass") || mentions("auth") || mentions("secret")) continue;
    kept << Bulk{name} << value;
    ++count;
  }
  BytesBuilder out;
  return built_reply(out << MapOf{count, lane} << kept.finish().view());
}

}  // namespace

Job run_administrative(Session& session, Call& call, const Command& command) {
  pipeline::Client& client = session.client;
  const config::Listener& listener = client.routes().settings();
  const auto words = arguments_of(call.bytes);
  if (std::ranges::find(listener.allow_commands, command.name) == listener.allow_commands.end()) {
    if (auto reply = harmless_answer(session, command, words)) co_return call.complete(*std::move(reply));
    co_return call.complete(
        proxy_error(fmt::format("{0} is an administrative command; to send it to every server, add {0} to "
                                "allow_commands on listener {1}",
                                command.name, listener.name)));
  }
  co_await client.barrier(call);
  call.kind = routing::Kind::update;
  const auto servers = pipeline::servers_of(client.routes().pools());
  const auto replies = co_await pipeline::broadcast(call, servers);
  const routing::Reply reply = pipeline::worst_of(client, replies);
  const bool shows_settings = command.name == "CONFIG" && is_word(words[1], "GET");
  call.complete(shows_settings && reply.succeeded() ? without_secrets(reply, call.lane) : reply);
}

}  // namespace sluice::redis
