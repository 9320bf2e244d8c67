// The keys of a listener, and the rules that need no other part of the table.
#include <fmt/format.h>

#include <unordered_map>
#include <unordered_set>

#include "config/keys/keys.h"
#include "config/values.h"

namespace sluice::config {
namespace {

void finish_command(const Place& place, DeclaredCommand& command) {
  if (!place.has("last_key")) command.last_key = command.first_key;
  if (command.last_key >= 0 && command.last_key < command.first_key) {
    place.at("last_key").refuse("is before `first_key`; raise it, or write -1 for the last argument");
  }
}

Type<DeclaredCommand> command_type() {
  constexpr int farthest = 1000;
  return mapping<DeclaredCommand>(
      {key("name", &DeclaredCommand::name, command_name(), "The command, such as CL.THROTTLE.").required(),
       key("first_key", &DeclaredCommand::first_key, integer<int>(1, farthest),
           "The position of its first key."),
       key("last_key", &DeclaredCommand::last_key, integer<int>(-farthest, farthest),
           "The position of its last key; -1 is the last argument."),
       key("step", &DeclaredCommand::step, integer<int>(1, farthest), "The distance between its keys."),
       key("read_only", &DeclaredCommand::read_only, flag(), "Whether it never changes a key.")},
      finish_command);
}

void check_entries_differ(const Place& place, const Listener& listener) {
  std::unordered_map<std::string_view, std::size_t> prefixes;
  for (std::size_t i = 0; i < listener.routes.size(); ++i) {
    const auto& prefix = listener.routes[i].prefix;
    const auto [first, is_new] = prefixes.emplace(prefix, i);
    if (is_new) continue;
    place.at("routes").at(i).at("prefix").refuse(
        prefix.empty()
            ? fmt::format("routes[{}] has no prefix either; give one of them a prefix", first->second)
            : fmt::format("duplicate prefix \"{}\", also in routes[{}]; merge the two routes", prefix,
                          first->second));
  }
  std::unordered_set<std::string_view> commands;
  for (std::size_t i = 0; i < listener.commands.size(); ++i) {
    if (commands.insert(listener.commands[i].name).second) continue;
    place.at("commands").at(i).at("name").refuse_value("is declared twice; remove one");
  }
}

void finish_listener(const Place& place, Listener& listener) {
  if (!listener.listen.is_unix()) refuse_keys(place, {"mode"}, "only a Unix socket has a mode; remove it");
  const bool checks_certificates = listener.tls && !listener.tls->ca.empty();
  if (!is_local(listener.listen) && !place.has("auth") && !checks_certificates) {
    place.at("listen").refuse(fmt::format(
        "{} is not a loopback address, so anyone who reaches it could use the pools; add `auth` with a "
        "password, `tls.ca` for client certificates, or `auth: none`",
        listener.listen.text()));
  }
  check_entries_differ(place, listener);
}

}  // namespace

Type<Listener> listener_type() {
  return mapping<Listener>(
      {key("listen", &Listener::listen, address(), "The address that clients connect to.").required(),
       key("mode", &Listener::mode, maybe(file_mode()), "The permissions of a Unix socket."),
       key("auth", &Listener::auth, auth_type(), "Credentials that clients must give."),
       key("tls", &Listener::tls, listener_tls_type(), "TLS toward the clients."),
       key("allow_flush", &Listener::allow_flush, flag(), "Lets clients empty the pools."),
       key("allow_commands", &Listener::allow_commands, list_of(command_name(), 0),
           "Administrative Redis commands to send to every server."),
       key("commands", &Listener::commands, list_of(command_type(), 0),
           "Redis commands that the proxy does not know, such as a module's."),
       key("transactions", &Listener::transactions, one_of<Transactions>({"atomic", "per_shard"}),
           "Whether a MULTI may span servers."),
       key("routes", &Listener::routes, list_of(route_type()), "Which pool each key goes to.").required()},
      finish_listener);
}

}  // namespace sluice::config
