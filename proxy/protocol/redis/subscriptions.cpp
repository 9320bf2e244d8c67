#include "proxy/protocol/redis/subscriptions.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

#include "proxy/pipeline/broadcast.h"
#include "proxy/pipeline/worker.h"
#include "proxy/protocol/redis/resp.h"
#include "routing/core/ask.h"

namespace sluice::redis {
namespace {

std::size_t subscription_size(std::string_view name) { return name.size() + 192; }

// Each server publishes the events of its own keys, on __keyspace@ and __keyevent@ channels.
bool is_about_keys(std::string_view channel_or_pattern) {
  return channel_or_pattern.starts_with("__keyspace") || channel_or_pattern.starts_with("__keyevent") ||
         channel_or_pattern.starts_with("__key*");
}

}  // namespace

bool Subscriptions::any() const {
  return std::ranges::any_of(names_, [](const auto& names) { return !names.empty(); });
}

bool Subscriptions::still_hold() const {
  for (const Family family : {channel, pattern, shard_channel}) {
    for (const auto& [name, servers] : names_.at(family)) {
      // Every node of a Cluster hears what is published on any, unless that is sharded or about a key.
      const bool heard_everywhere = family != shard_channel && !is_about_keys(name);
      const auto serves = [&](routing::Server* used, const routing::Server* wanted) {
        const auto connection = connections_.find(used);
        return used == wanted || (heard_everywhere && connection != connections_.end() &&
                                  connection->second->leads_to(*wanted));
      };
      if (!std::ranges::equal(servers, servers_for(family, name), serves)) return false;
    }
  }
  return true;
}

Subscriptions::Servers Subscriptions::servers_for(Family family, std::string_view name) const {
  if (family != shard_channel && is_about_keys(name)) return pipeline::servers_of(client_.routes().pools());
  if (family == pattern) {
    Servers servers = pipeline::servers_of(client_.routes().pools());
    for (const routing::Pool* pool : client_.routes().pools()) {
      if (!pool->plan().placement->by_slot()) continue;
      // Each node of a Cluster would pass on the same messages.
      for (const auto& other : pool->servers().subspan(1)) std::erase(servers, other.get());
    }
    return servers;
  }
  routing::Server* server = channel_shard(client_.routes(), name).server;
  return server == nullptr ? Servers() : Servers{server};
}

Job Subscriptions::change(Call& call, const Command& command) {
  co_await client_.barrier(call);
  const bool leaving = command.name.ends_with("UNSUBSCRIBE");
  const bool sharded = command.name == "SSUBSCRIBE" || command.name == "SUNSUBSCRIBE";
  const Family family = command.name.starts_with('P') ? pattern : sharded ? shard_channel : channel;
  const auto words = arguments_of(call.bytes);
  std::vector<std::string> names(words.begin() + 1, words.end());
  if (names.empty()) {
    for (const auto& [name, servers] : names_.at(family)) names.push_back(name);
  }
  BytesBuilder out;
  if (names.empty()) confirm(out, command, family, nullptr);
  for (const std::string& name : names) {
    if (client_.caller().gone) break;
    auto step = leaving ? remove(command, family, name) : add(command, family, name);
    const routing::Reply reply = co_await step;
    if (!reply.succeeded() && !leaving) {
      out << reply.bytes.view();
      break;
    }
    confirm(out, command, family, &name);
  }
  if (!any()) connections_.clear();
  call.complete(built_reply(out));
}

Task<routing::Reply> Subscriptions::add(const Command& command, Family family, std::string_view name) {
  auto& names = names_.at(family);
  if (names.contains(name)) co_return ok_reply();
  if (kept_bytes_ + subscription_size(name) > client_.worker().budget().buffers / 8) {
    co_return client_.dialect().refusal("too many subscriptions for limits.memory");
  }
  // Listed first, so that a message which follows the server's confirmation at once is not dropped.
  const auto entry = names.emplace(name, servers_for(family, name)).first;
  routing::Reply reply = co_await tell_servers(command, name, entry->second);
  if (reply.succeeded()) {
    kept_bytes_ += subscription_size(name);
    client_.caller().kept_bytes += subscription_size(name);
  } else {
    names.erase(entry);
  }
  co_return reply;
}

Task<routing::Reply> Subscriptions::remove(const Command& command, Family family, std::string_view name) {
  auto& names = names_.at(family);
  const auto entry = names.find(name);
  if (entry == names.end()) co_return ok_reply();
  const auto removed = names.extract(entry);
  kept_bytes_ -= subscription_size(name);
  client_.caller().kept_bytes -= subscription_size(name);
  co_return co_await tell_servers(command, name, removed.mapped());
}

Task<routing::Reply> Subscriptions::tell_servers(const Command& command, std::string_view name,
                                                 const Servers& servers) {
  routing::Request request{.bytes = encode_command({command.name, name})};
  set_form(request, Form::subscription);
  Vector<routing::Route*> routes;
  for (routing::Server* server : servers) {
    auto& connection = connections_[server];
    if (!connection) connection = server->open_private({.resp3 = true}, this);
    routes.push_back(connection.get());
  }
  const auto replies = co_await pipeline::send_to_each(request, routes);
  co_return pipeline::worst_of(client_, replies);
}

void Subscriptions::confirm(BytesBuilder& out, const Command& command, Family family,
                            const std::string* name) const {
  const routing::Lane lane = session_.lane();
  out << (lane.resp3 ? ">3\r\n" : "*3\r\n") << Bulk{boost::to_lower_copy(std::string(command.name))};
  if (name == nullptr) {
    out << null_value(lane);
  } else {
    out << Bulk{*name};
  }
  const std::size_t total = family == shard_channel ? names_[shard_channel].size()
                                                    : names_[channel].size() + names_[pattern].size();
  out << Integer{static_cast<std::int64_t>(total)};
}

void Subscriptions::on_push(Bytes message) {
  Reader reader(message);
  reader.enter();
  const std::string_view kind = reader.text();
  if (kind == "sunsubscribe") return on_connection_lost();
  const Family family = kind == "pmessage" ? pattern : kind == "smessage" ? shard_channel : channel;
  if (!names_.at(family).contains(reader.text())) return;
  // A message holds only strings, so the two versions differ in the first byte alone.
  if (!session_.lane().resp3) message.writable()[0] = '*';
  client_.push(std::move(message));
}

}  // namespace sluice::redis
