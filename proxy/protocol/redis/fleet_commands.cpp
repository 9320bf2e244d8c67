// Commands that concern every server: SCAN, KEYS, DBSIZE, PUBSUB, SCRIPT, FLUSHDB and their kin.
#include <algorithm>
#include <charconv>
#include <set>

#include "proxy/pipeline/broadcast.h"
#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/session.h"
#include "routing/core/ask.h"
#include "routing/core/versions.h"

namespace sluice::redis {
namespace {

using pipeline::Client;
using routing::Reply;
using Replies = Vector<Reply>;
using ServerList = Vector<routing::Server*>;

// A server may hold keys that no client could read through this listener: the proxy's own, another
// route's, or those left behind when the ring changed.
bool is_visible(const Client& client, const routing::Server& server, std::string_view key) {
  const routing::Entrance* entrance = client.routes().match(key);
  if (entrance == nullptr) return false;
  // While a Cluster's slot moves, its keys are on two nodes.
  const routing::PoolPlan& pool = entrance->pool().plan();
  if (pool.placement->by_slot() && pool.settings->name == server.state().pool) return true;
  const routing::Server* owner = entrance->pool().locate(key).server;
  return owner != nullptr && same_address(*owner, server);
}

void add_visible_keys(const Client& client, const routing::Server& server, Reader& reader,
                      Vector<std::string_view>& keys) {
  for (std::size_t left = reader.enter(); left != 0; --left) {
    if (const auto key = reader.text(); is_visible(client, server, key)) keys.push_back(key);
  }
}

BytesBuilder& add_strings(BytesBuilder& out, const auto& strings) {
  out << ArrayOf{strings.size()};
  for (const auto text : strings) out << Bulk{text};
  return out;
}

// A client's cursor has three parts: the server's own cursor, that server's index, and a stamp of the list
// of servers. That keeps it small, for the clients that hold it as a double.
struct ScanPosition {
  static constexpr std::uint64_t stamps = 1 << 16;

  static std::uint64_t stamp_of(const ServerList& servers) {
    std::string addresses;
    for (const routing::Server* server : servers) addresses += server->state().address.text() + ' ';
    return routing::hash_key(addresses) % stamps;
  }

  // Under another list of servers the cursor would skip keys. A scan may repeat them, so it starts again.
  static ScanPosition read(std::uint64_t cursor, const ServerList& servers) {
    if (cursor % stamps != stamp_of(servers)) return {};
    return {cursor / stamps % servers.size(), cursor / stamps / servers.size()};
  }

  [[nodiscard]] std::uint64_t cursor(const ServerList& servers) const {
    return index == servers.size() ? 0 : (own_cursor * servers.size() + index) * stamps + stamp_of(servers);
  }

  std::size_t index = 0;
  std::uint64_t own_cursor = 0;
};

Task<Reply> scan(Client& client, routing::Lane lane, Vector<std::string_view>& words,
                 const ServerList& servers) {
  std::uint64_t cursor = 0;
  const std::string_view given = words[1];
  const auto parsed = std::from_chars(given.begin(), given.end(), cursor);
  if (parsed.ec != std::errc() || parsed.ptr != given.end()) co_return error_reply("ERR invalid cursor");
  const ScanPosition position = ScanPosition::read(cursor, servers);
  const std::size_t index = position.index;
  const std::string own_cursor = std::to_string(position.own_cursor);
  words[1] = own_cursor;
  routing::Request request{.bytes = encode_command(words), .lane = lane};
  co_await routing::Ask(*servers[index], request);
  if (!request.reply.succeeded()) co_return request.reply;

  Reader reader(request.reply.bytes);
  reader.enter();
  const auto next = static_cast<std::uint64_t>(reader.integer());
  Vector<std::string_view> keys;
  add_visible_keys(client, *servers[index], reader, keys);
  cursor = ScanPosition{next == 0 ? index + 1 : index, next}.cursor(servers);
  BytesBuilder out;
  co_return built_reply(add_strings(out << ArrayOf{2} << Bulk{std::to_string(cursor)}, keys));
}

// Takes twice the replies' `size`, however short the keys.
Reply merge_keys(const Client& client, const ServerList& servers, const Replies& replies, std::size_t size) {
  BytesBuilder keys(size);
  std::size_t count = 0;
  for (std::size_t index = 0; index < servers.size(); ++index) {
    Reader reader(replies[index].bytes);
    for (std::size_t left = reader.enter(); left != 0; --left) {
      const std::string_view key = reader.text();
      if (!is_visible(client, *servers[index], key)) continue;
      keys << Bulk{key};
      ++count;
    }
  }
  BytesBuilder head;
  return {routing::Outcome::hit, Bytes::join({(head << ArrayOf{count}).finish(), keys.finish()})};
}

Task<Reply> first_visible_key(Client& client, routing::Lane lane, const ServerList& servers) {
  std::string cursor = "0";
  do {
    Vector<std::string_view> words{"SCAN", cursor, "COUNT", "1000"};
    const Reply page = co_await scan(client, lane, words, servers);
    if (!page.succeeded()) co_return page;
    Reader reader(page.bytes);
    reader.enter();
    cursor = reader.text();
    if (reader.enter() != 0) co_return bulk_reply(reader.text());
  } while (cursor != "0" && !client.caller().gone);
  co_return literal_reply(null_value(lane));
}

Task<Reply> pick_random_key(Client& client, const ServerList& servers, const Replies& replies,
                            routing::Lane lane) {
  Vector<const Reply*> candidates;
  for (std::size_t index = 0; index < servers.size(); ++index) {
    const Reply& reply = replies[index];
    if (reply.outcome == routing::Outcome::hit &&
        is_visible(client, *servers[index], Reader(reply.bytes).text())) {
      candidates.push_back(&reply);
    }
  }
  // Every server may have drawn a hidden key.
  if (candidates.empty()) co_return co_await first_visible_key(client, lane, servers);
  co_return *candidates[client.loop().random() % candidates.size()];
}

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
  auto words = arguments_of(call.bytes);
  if (name.starts_with("FLUSH")) {
    call.kind = routing::Kind::update;
    co_return co_await pipeline::flush_everything(client, call);
  }
  if (name == "SCRIPT" || name == "FUNCTION")
    co_return co_await manage_scripts(client, call, command, words[1]);
  const ServerList servers = pipeline::servers_of(client.routes().pools());
  if (servers.empty()) co_return no_servers_error();
  if (name == "SCAN") co_return co_await scan(client, call.lane, words, servers);

  const Replies replies = co_await pipeline::broadcast(call, servers);
  Reply worst = pipeline::worst_of(client, replies);
  if (!worst.succeeded()) co_return worst;
  std::size_t size = 0;
  for (const Reply& reply : replies) size += reply.bytes.size();
  if (auto refusal = client.refuse_merge(2 * size)) co_return *refusal;
  if (name == "KEYS") co_return merge_keys(client, servers, replies, size);
  if (name == "RANDOMKEY") co_return co_await pick_random_key(client, servers, replies, call.lane);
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
