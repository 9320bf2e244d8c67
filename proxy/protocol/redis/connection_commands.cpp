// Commands about the client's own connection, which no server hears of.
#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/session.h"
#include "routing/core/ask.h"

namespace sluice::redis {
namespace {

using Details = DirectoryEntry::Details;

bool is_plain_label(std::string_view text) {
  constexpr std::size_t longest = 1024;
  return text.size() <= longest &&
         std::ranges::all_of(text, [](char byte) { return byte >= '!' && byte <= '~'; });
}

routing::Reply set_name(Session& session, std::string_view name) {
  if (!is_plain_label(name)) {
    return error_reply("ERR Client names cannot contain spaces, newlines or special characters.");
  }
  session.identity.update([name](Details& details) { details.name = name; });
  return ok_reply();
}

routing::Reply log_in(Session& session, std::optional<std::string_view> user, std::string_view password) {
  const std::string_view name = user.value_or("default");
  const auto& auth = session.client.routes().settings().auth;
  if (!auth && !user) {
    return error_reply(
        "ERR AUTH <password> called without any password configured for the default user. Are you sure your "
        "configuration is correct?");
  }
  if (auth ? session.client.authenticate(name, password, "default") : name == "default") return ok_reply();
  return error_reply("WRONGPASS invalid username-password pair or user is disabled.");
}

routing::Reply ping(const Session& session, Arguments words) {
  if (words.size() > 2) return wrong_arity_error("PING");
  if (!session.only_listening()) return words.size() == 2 ? bulk_reply(words[1]) : literal_reply("+PONG\r\n");
  BytesBuilder out;
  return built_reply(out << ArrayOf{2} << Bulk{"pong"} << Bulk{words.size() == 2 ? words[1] : ""});
}

routing::Reply hello(Session& session, Arguments words) {
  routing::Lane lane = session.lane();
  if (words.size() > 1) {
    const auto version = to_integer(words[1]);
    if (!version) return error_reply("ERR Protocol version is not an integer or out of range");
    if (*version != 2 && *version != 3) return error_reply("NOPROTO unsupported protocol version");
    lane.resp3 = *version == 3;
  }
  std::optional<std::string_view> name;
  for (std::size_t index = 2; index < words.size(); ++index) {
    if (is_word(words[index], "AUTH") && index + 2 < words.size()) {
      if (auto reply = log_in(session, words[index + 1], words[index + 2]); !reply.succeeded()) return reply;
      index += 2;
    } else if (is_word(words[index], "SETNAME") && index + 1 < words.size()) {
      name = words[++index];
    } else {
      return error_reply(fmt::format("ERR Syntax error in HELLO option '{}'", words[index].substr(0, 128)));
    }
  }
  if (!session.client.authenticated()) {
    return error_reply(
        "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO AUTH <user> "
        "<pass> option can be used to authenticate the client and select the RESP protocol version at the "
        "same time");
  }
  if (auto reply = name ? set_name(session, *name) : ok_reply(); !reply.succeeded()) return reply;
  session.identity.update([lane](Details& details) { details.lane = lane; });
  BytesBuilder out;
  out << MapOf{7, lane} << Bulk{"server"} << Bulk{"redis"} << Bulk{"version"} << Bulk{reported_version};
  out << Bulk{"proto"} << Integer{lane.resp3 ? 3 : 2};
  out << Bulk{"id"} << Integer{static_cast<std::int64_t>(session.client.id())};
  out << Bulk{"mode"} << Bulk{"standalone"} << Bulk{"role"} << Bulk{"master"} << Bulk{"modules"}
      << ArrayOf{0};
  return built_reply(out);
}

routing::Reply reset(Session& session) {
  session.drop_state();
  session.client.forget_authentication();
  session.identity.update([](Details& details) {
    details.lane = {};
    details.name.clear();
  });
  return literal_reply("+RESET\r\n");
}

// Only a server knows how many databases there are.
Task<routing::Reply> select(Session& session, std::string_view text) {
  const auto number = to_integer(text);
  if (!number || *number != static_cast<int>(*number))
    co_return error_reply("ERR value is not an integer or out of range");
  if (*number < 0 || *number > std::numeric_limits<std::uint16_t>::max()) {
    co_return error_reply("ERR DB index is out of range");
  }
  if (*number != 0 && *number != session.lane().database) {
    routing::Server* server = any_shard(session.client.routes()).server;
    if (server == nullptr) co_return no_servers_error();
    std::atomic<std::uint16_t>& known = server->state().highest_database;
    if (*number > known) {
      // Not on a shared connection, which an ACL may not let back into its own database.
      const auto connection = server->open_private({}, nullptr);
      routing::Request trial{.bytes = encode_command({"SELECT", text})};
      co_await routing::Ask(*connection, trial);
      // If the server is down, the client must still not be left writing to the database that it has left.
      if (trial.reply.outcome == routing::Outcome::error) co_return trial.reply;
      if (trial.reply.succeeded()) known = static_cast<std::uint16_t>(*number);
    }
  }
  session.identity.update(
      [&](Details& details) { details.lane.database = static_cast<std::uint16_t>(*number); });
  co_return ok_reply();
}

// These move the client to other server connections, where its requests could overtake the earlier ones.
Job change_lane(Session& session, Call& call, const Command& command) {
  co_await session.client.barrier(call);
  const auto words = arguments_of(call.bytes);
  if (command.name == "SELECT") {
    routing::Reply reply = co_await select(session, words[1]);
    call.complete(std::move(reply));
  } else {
    call.complete(command.name == "HELLO" ? hello(session, words) : reset(session));
  }
}

routing::Reply set_library(Session& session, std::string_view attribute, std::string_view value) {
  const bool is_name = is_word(attribute, "LIB-NAME");
  if (!is_name && !is_word(attribute, "LIB-VER")) {
    return error_reply(fmt::format("ERR Unrecognized option '{}'", attribute.substr(0, 128)));
  }
  if (!is_plain_label(value)) {
    return error_reply(
        fmt::format("ERR {} cannot contain spaces, newlines or special characters.", attribute));
  }
  session.identity.update(
      [&](Details& details) { (is_name ? details.library : details.library_version) = value; });
  return ok_reply();
}

routing::Reply list_clients(const Session& session, Arguments filter) {
  const bool by_id = filter.size() >= 2 && is_word(filter[0], "ID");
  const bool by_type = filter.size() == 2 && is_word(filter[0], "TYPE");
  if (!filter.empty() && !by_id && !by_type) return error_reply("ERR syntax error");
  std::vector<std::int64_t> ids;
  for (const auto word : by_id ? filter.subspan(1) : Arguments()) ids.push_back(to_integer(word).value_or(0));
  std::ranges::sort(ids);
  const auto wanted = [&](std::uint64_t id) {
    if (by_id) return std::ranges::binary_search(ids, static_cast<std::int64_t>(id));
    return !by_type || is_word(filter[1], "NORMAL");
  };
  return text_reply(session.identity.list(session.client.loop().now(), wanted), session.lane());
}

routing::Reply client_command(Session& session, const Command& command, Arguments words) {
  const std::string_view subcommand = words[1];
  const Details& details = session.identity.details();
  const auto wrong_arity = [&] { return wrong_arity_error("client|" + std::string(subcommand)); };
  if (is_word(subcommand, "LIST")) return list_clients(session, words.subspan(2));
  if (is_word(subcommand, "SETNAME")) return words.size() == 3 ? set_name(session, words[2]) : wrong_arity();
  if (is_word(subcommand, "SETINFO"))
    return words.size() == 4 ? set_library(session, words[2], words[3]) : wrong_arity();
  if (is_word(subcommand, "GETNAME") || is_word(subcommand, "ID") || is_word(subcommand, "INFO")) {
    if (words.size() != 2) return wrong_arity();
    if (is_word(subcommand, "ID")) return integer_reply(static_cast<std::int64_t>(details.id));
    if (is_word(subcommand, "INFO"))
      return text_reply(session.identity.line(session.client.loop().now()), details.lane);
    return details.name.empty() ? literal_reply(null_value(details.lane)) : bulk_reply(details.name);
  }
  for (const auto* refused : {"CACHING", "GETREDIR", "KILL", "NO-EVICT", "NO-TOUCH", "PAUSE", "REPLY",
                              "TRACKING", "TRACKINGINFO", "UNBLOCK", "UNPAUSE"}) {
    if (is_word(subcommand, refused)) {
      return proxy_error(
          fmt::format("CLIENT {} concerns a server's own connections, which clients share here", refused));
    }
  }
  return unknown_subcommand_error(command, subcommand);
}

}  // namespace

void run_connection_command(Session& session, Call& call, const Command& command, Arguments words) {
  const std::string_view name = command.name;
  if (name == "PING") return call.complete(ping(session, words));
  if (name == "ECHO") return call.complete(bulk_reply(words[1]));
  if (name == "CLIENT") return call.complete(client_command(session, command, words));
  if (name == "READONLY" || name == "READWRITE") return call.complete(ok_reply());
  if (name == "AUTH") {
    if (words.size() > 3) return call.complete(error_reply("ERR syntax error"));
    return call.complete(
        log_in(session, words.size() == 3 ? std::optional(words[1]) : std::nullopt, words.back()));
  }
  if (name == "QUIT") {
    session.client.close_when_answered();
    return call.complete(ok_reply());
  }
  if (name == "HELLO" || name == "SELECT" || name == "RESET") {
    change_lane(session, call, command);
  } else {
    run_introspection(session, call, command);
  }
}

}  // namespace sluice::redis
