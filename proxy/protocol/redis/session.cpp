#include "proxy/protocol/redis/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

#include "proxy/pipeline/worker.h"
#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/subscriptions.h"
#include "proxy/protocol/redis/transaction.h"

namespace sluice::redis {
namespace {

constexpr std::size_t quoted_length = 128;

// As Redis prints a word in an error: up to a zero byte, and cut short.
std::string_view quotable(std::string_view word, std::size_t room = quoted_length) {
  return word.substr(0, std::min(room, word.find('\0')));
}

routing::Reply unknown_command_error(Arguments words) {
  std::string quoted;
  for (const auto word : words.subspan(1)) {
    if (quoted.size() >= quoted_length) break;
    quoted += fmt::format("'{}' ", quotable(word, quoted_length - quoted.size()));
  }
  return error_reply(
      fmt::format("ERR unknown command '{}', with args beginning with: {}", quotable(words[0]), quoted));
}

routing::Kind kind_of(Effect effect) {
  switch (effect) {
    case Effect::store: return routing::Kind::store;
    case Effect::remove: return routing::Kind::remove;
    case Effect::update:
    case Effect::script: return routing::Kind::update;
    default: return routing::Kind::read;
  }
}

// Reads of a whole value, whose emptiness means that the key is absent.
bool invites_fill(const Command& command) {
  return is_word(command.name, "GET") || is_any_word(command.name, {"HGETALL", "HKEYS", "HVALS", "LRANGE",
                                                                    "SMEMBERS", "ZRANGE", "ZREVRANGE"});
}

}  // namespace

routing::Reply wrong_arity_error(std::string_view command) {
  return error_reply(fmt::format("ERR wrong number of arguments for '{}' command",
                                 boost::to_lower_copy(std::string(command))));
}

routing::Reply unknown_subcommand_error(const Command& command, std::string_view subcommand) {
  return error_reply(
      fmt::format("ERR unknown subcommand '{}'. Try {} HELP.", quotable(subcommand), command.name));
}

Session::Session(pipeline::Client& its_client)
    : client(its_client),
      identity(client.worker().shared.registry.obtain<ClientDirectory>(client.routes().settings().name),
               {.id = client.id(), .connected_at = client.connected_at(), .peer = client.peer()}) {
  follow_limits();
}

Session::~Session() = default;

// Routing a key takes far more memory than the seven bytes in which it can be sent.
void Session::follow_limits() {
  constexpr std::size_t bytes_per_word = 256;
  parser_.most_words = static_cast<std::uint32_t>(
      std::min<std::size_t>(RequestParser().most_words, client.worker().budget().buffers / bytes_per_word));
}

bool Session::serve_next(pipeline::Input& input) {
  constexpr std::size_t most_words_kept = 16384;
  thread_local std::vector<std::string_view> scratch;
  std::vector<std::string_view>& words = scratch;
  Bytes bytes;
  switch (parser_.parse(input, client.request_limit(), bytes, words)) {
    case RequestParser::Status::incomplete: return false;
    case RequestParser::Status::nothing: break;
    case RequestParser::Status::command: dispatch(client.begin(std::move(bytes)), words); break;
    case RequestParser::Status::too_large:
      refuse(client.begin(),
             client.authenticated()
                 ? proxy_error(fmt::format(
                       "the command is over {} bytes or {} words; see limits.request_size and limits.memory",
                       client.request_limit(), most_words()))
                 : error_reply("NOAUTH Authentication required."));
      break;
    case RequestParser::Status::malformed:
      client.begin().complete({routing::Outcome::error, std::move(bytes)});
      client.close_when_answered();
      break;
  }
  if (words.capacity() > most_words_kept) words = std::vector<std::string_view>();
  return true;
}

void Session::dispatch(Call& call, Arguments words) {
  call.lane = lane();
  const Command* command = find_command(words[0]);
  Command declared;
  if (command == nullptr) {
    for (const auto& extra : client.routes().settings().commands) {
      if (is_word(words[0], extra.name)) command = &(declared = declare_command(extra));
    }
    // A web page can make a browser send HTTP here, with commands in the body.
    if (is_word(words[0], "POST") || is_word(words[0], "HOST:")) {
      client.close_when_answered();
      return call.complete({});
    }
  }
  const bool ordinary = command != nullptr && command->routing != Routing::refused &&
                        command->accepts(words.size()) && client.authenticated() && !subscriptions;
  if (!ordinary) {
    if (auto error = objection(command, words)) return refuse(call, *std::move(error));
  }
  if (transaction && transaction->takes(*command)) return transaction->queue(call, *command, words.size());

  call.kind = kind_of(effect_of(*command, words));
  switch (command->routing) {
    case Routing::key: return route_single_key(call, *command, words[1]);
    case Routing::split:
      if (words.size() == 2 && command->name != "MGET") {
        set_form(call, Form::count);
        return route_single_key(call, *command, words[1]);
      }
      if ((words.size() - 1) % command->step != 0) return call.complete(wrong_arity_error(command->name));
      run_split(*this, call, *command, words);
      return;
    case Routing::keys:
    case Routing::blocking:
    case Routing::publish: return route_keys(call, *command, words);
    case Routing::transaction:
      if (!transaction) transaction = std::make_unique<Transaction>(*this);
      return transaction->control(call, *command);
    case Routing::subscribe:
      if (!subscriptions) subscriptions = std::make_unique<Subscriptions>(*this);
      subscriptions->change(call, *command);
      return;
    case Routing::fleet: run_on_fleet(*this, call, *command); return;
    case Routing::admin: run_administrative(*this, call, *command); return;
    case Routing::local:
    case Routing::refused: return run_connection_command(*this, call, *command, words);
  }
}

// In the order in which a server makes these checks.
std::optional<routing::Reply> Session::objection(const Command* command, Arguments words) const {
  if (command == nullptr) return unknown_command_error(words);
  if (!command->accepts(words.size())) return wrong_arity_error(command->name);
  if (!client.authenticated() && !is_any_word(command->name, {"AUTH", "HELLO", "QUIT", "RESET"})) {
    return error_reply("NOAUTH Authentication required.");
  }
  if (only_listening() && command->routing != Routing::subscribe &&
      !is_any_word(command->name, {"PING", "QUIT", "RESET"})) {
    return error_reply(
        fmt::format("ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET "
                    "are allowed in this context",
                    boost::to_lower_copy(std::string(command->name))));
  }
  if (command->refusal == cluster_disabled) return error_reply("ERR " + std::string(cluster_disabled));
  if (command->routing == Routing::refused) {
    return proxy_error(fmt::format("{} is refused: {}", command->name, command->refusal));
  }
  return std::nullopt;
}

void Session::refuse(Call& call, routing::Reply error) const {
  if (transaction) transaction->spoil();
  call.complete(std::move(error));
}

void Session::route_single_key(Call& call, const Command& command, std::string_view key) const {
  call.key = call.bytes.slice(key);
  if (transaction && transaction->watching()) {
    call.carries_token = true;
  } else if (command.effect == Effect::cacheable_read && !client.routes().plain()) {
    call.cacheable = true;
    call.invites_fill = invites_fill(command);
  }
  client.route(call);
}

void Session::route_keys(Call& call, const Command& command, Arguments words) {
  Footprint footprint(call.lane);
  auto refusal = footprint.add_command(client.routes(), command, call.bytes, words);
  if (!refusal && footprint.shard().server == nullptr)
    refusal = footprint.add_shard(any_shard(client.routes()));
  if (refusal) return call.complete(*std::move(refusal));
  if (command.runs_lua()) set_form(call, command.effect == Effect::script ? Form::script : Form::lua);
  if (command.routing == Routing::publish) {
    call.kind = routing::Kind::update;      // never to be sent twice
    call.key = call.bytes.slice(words[1]);  // so that a Cluster's messages need not wait for each other
  }
  if (blocks(command, words)) {
    run_blocking(*this, call, std::move(footprint));
  } else if (const auto key = footprint.only_key(); key && footprint.guarded()) {
    route_single_key(call, command, *key);
  } else {
    run_on_one_server(*this, call, std::move(footprint));
  }
}

bool Session::only_listening() const { return subscriptions && subscriptions->any() && !lane().resp3; }

void Session::drop_state() {
  transaction.reset();
  subscriptions.reset();
  links.clear();
}

void Session::on_input_ended() {
  if (blocked != nullptr) blocked->link.connection->hang_up();
}

void Session::on_new_table() {
  follow_limits();
  links.clear();
  // A client that waits on a server which its key has left would wait for ever.
  if (blocked != nullptr && !blocked->footprint.still_holds(client.routes(), *blocked->link.connection))
    blocked->link.connection->hang_up();
  if (subscriptions && !subscriptions->still_hold()) client.close_when_answered();
}

}  // namespace sluice::redis
