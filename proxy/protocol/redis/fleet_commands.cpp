// Commands that concern every server: SCAN, KEYS, DBSIZE, PUBSUB, SCRIPT, FLUSHDB and their kin.
#include <algorithm>
#include <set>

#include "proxy/pipeline/broadcast.h"
#include "proxy/protocol/redis/key_listing.h"
#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/session.h"

namespace sluice::redis {
namespace {

using pipeline::Client;
using routing::Reply;
using Replies = Vector<Reply>;
using ServerList = Vector<routing::Server*>;

Reply sum_of(const Replies& replies) {
  std::int64_t total = 0;
  for (const Reply& reply : replies) total += Reader(reply.bytes).integer();
  return integer_reply(total);
}

// A script exists only if every server has it.
Reply merge_script_checks(const Replies& replies) {
  Vector<std::int64_t> everywhere;
  for (const Reply& reply : replies) {
    Reader reader(reply.bytes);
    everywhere.resize(reader.enter(), 1);
    for (auto& exists : everywhere) exists &= reader.integer();
  }
  BytesBuilder out;
  out << ArrayOf{everywhere.size()};
  for (const auto exists : everywhere) out << Integer{exists};
  return built_reply(out);
}

Reply merge_pubsub(const Client& client, std::string_view subcommand, const ServerList& servers,
                   const Replies& replies) {
  BytesBuilder out;
  if (is_word(subcommand, "CHANNELS") || is_word(subcommand, "SHARDCHANNELS")) {
    std::set<std::string_view> channels;
    for (const Reply& reply : replies) {
      Reader reader(reply.bytes);
      for (std::size_t left = reader.enter(); left != 0; --left) channels.insert(reader.text());
    }
    return built_reply(add_strings(out, channels));
  }
  // Patterns are subscribed on every server, so any one can count them.
  if (!is_word(subcommand, "NUMSUB") && !is_word(subcommand, "SHARDNUMSUB")) return replies.front();
  Vector<Reader> readers;
  std::size_t values = 0;
  for (const Reply& reply : replies) values = readers.emplace_back(reply.bytes).enter();
  out << ArrayOf{values};
  for (; values >= 2; values -= 2) {
    std::string_view name;
    std::int64_t subscribers = 0;
    for (std::size_t index = 0; index < servers.size(); ++index) {
      name = readers[index].text();
      const std::int64_t count = readers[index].integer();
      const routing::Server* home = channel_shard(client.routes(), name).server;
      if (home != nullptr && same_address(*home, *servers[index])) subscribers = count;
    }
    out << Bulk{name} << Integer{subscribers};
  }
  return built_reply(out);
}

Task<Reply> manage_scripts(Client& client, Call& call, const Command& command, std::string_view subcommand) {
  if (is_word(subcommand, "DEBUG")) co_return proxy_error("SCRIPT DEBUG needs a direct connection");
  if (command.name == "FUNCTION") call.kind = routing::Kind::update;  // never to be sent twice
  if (is_any_word(subcommand, {"LOAD", "RESTORE"})) set_form(call, Form::lua);
  const ServerList servers = pipeline::servers_of(client.routes().pools_with_copies());
  const Replies replies = co_await pipeline::broadcast(call, servers);
  const auto success = std::ranges::find_if(replies, &Reply::succeeded);
  // A server that is down must not keep scripts from the rest: clients load them again on NOSCRIPT.
  const bool one_is_enough =
      is_word(subcommand, "KILL") || (command.name == "SCRIPT" && is_word(subcommand, "LOAD"));
  if (one_is_enough && success != replies.end()) co_return *success;
  Reply worst = pipeline::worst_of(client, replies);
  co_return worst.succeeded() && is_word(subcommand, "EXISTS") ? merge_script_checks(replies) : worst;
}

Task<Reply> ask_fleet(Client& client, Call& call, const Command& command) {
  const std::string_view name = command.name;
  const auto words = arguments_of(call.bytes);
  if (name.starts_with("FLUSH")) {
    call.kind = routing::Kind::update;
    co_return co_await pipeline::flush_everything(client, call);
  }
  if (name == "SCRIPT" || name == "FUNCTION")
    co_return co_await manage_scripts(client, call, command, words[1]);
  const ServerList servers = pipeline::servers_of(client.routes().pools());
  if (servers.empty()) co_return no_servers_error();
  const KeyListing listing(client, call);
  if (name == "SCAN") co_return co_await listing.scan(words);
  if (name == "KEYS") co_return co_await listing.keys();
  if (name == "RANDOMKEY") co_return co_await listing.random_key();

  const Replies replies = co_await pipeline::broadcast(call, servers);
  Reply worst = pipeline::worst_of(client, replies);
  if (!worst.succeeded()) co_return worst;
  std::size_t size = 0;
  for (const Reply& reply : replies) size += reply.bytes.size();
  if (auto refusal = client.refuse_merge(2 * size)) co_return *refusal;
  if (name == "DBSIZE") co_return sum_of(replies);
  co_return merge_pubsub(client, words[1], servers, replies);
}

}  // namespace

Job run_on_fleet(Session& session, Call& call, const Command& command) {
  co_await session.client.barrier(call);
  Reply reply = co_await ask_fleet(session.client, call, command);
  call.complete(std::move(reply));
}

}  // namespace sluice::redis
