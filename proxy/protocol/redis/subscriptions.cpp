#include "proxy/protocol/redis/subscriptions.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <deque>

#include "proxy/pipeline/broadcast.h"
#include "proxy/pipeline/worker.h"
#include "proxy/protocol/redis/resp.h"
#include "routing/core/ask.h"

namespace sluice::redis {
namespace {

constexpr std::size_t requests_per_round_trip = 4096;
constexpr Duration absence_check_every = 250ms;

std::size_t subscription_size(const auto& entry) {
  return entry.first.size() + entry.second.size() * sizeof(void*) + 192;
}

// Whether a keyspace notification tells of one of the proxy's own keys.
bool tells_of_reserved_key(std::string_view channel, std::string_view content) {
  if (channel.starts_with("__keyevent@")) return content.starts_with(config::reserved_prefix);
  return channel.starts_with("__keyspace@") &&
         channel.substr(channel.find(':') + 1).starts_with(config::reserved_prefix);
}

// Each server publishes the events of its own keys, on __keyspace@, __keyevent@ and __subkey channels.
bool is_about_keys(std::string_view channel_or_pattern) {
  return channel_or_pattern.starts_with("__keyspace") || channel_or_pattern.starts_with("__keyevent") ||
         channel_or_pattern.starts_with("__key*") || channel_or_pattern.starts_with("__subkey");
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

// A script publishes on the server where it runs, so any server may be the one.
Subscriptions::Servers Subscriptions::servers_for(Family family, std::string_view name) const {
  Servers servers = pipeline::servers_of(client_.routes().pools());
  if (family != shard_channel && is_about_keys(name)) return servers;
  const routing::Server* home = family == pattern ? nullptr : channel_shard(client_.routes(), name).server;
  // One node of a Cluster passes on all its messages, and a sharded channel has only its home there.
  for (const routing::Pool* pool : client_.routes().pools()) {
    if (!pool->plan().placement->by_slot() || pool->servers().empty()) continue;
    const bool at_home = home != nullptr && home->state().pool == pool->plan().settings->name;
    const routing::Server* kept = at_home || family == shard_channel ? home : pool->servers().front().get();
    std::erase_if(servers, [&](const routing::Server* server) {
      return server != kept && server->state().pool == pool->plan().settings->name;
    });
  }
  return servers;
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
  // The list changes at once and as a whole. A message queued from now on follows all the confirmations,
  // so it must be for a name that the client has by then.
  BytesBuilder out;
  if (names.empty()) confirm(out, command, family, nullptr);
  Names& listed = names_.at(family);
  Names changed;
  for (const std::string& name : names) {
    if (const auto entry = listed.find(name); leaving && entry != listed.end()) {
      changed.insert(unlist(family, entry));
    } else if (!leaving && entry == listed.end()) {
      if (kept_bytes_ + name.size() > client_.worker().budget().buffers / 8) {
        out << proxy_error("too many subscriptions for limits.memory").bytes.view();
        break;
      }
      changed.insert(list(family, name));
    }
    confirm(out, command, family, &name);
  }
  pushed_ = false;
  std::optional<routing::Reply> failure = co_await tell_servers(command, changed);
  if (leaving) failure.reset();
  if (failure) {
    for (const auto& [name, servers] : changed) unlist(family, listed.find(name));
    if (pushed_) client_.close_when_answered();  // it would take that message for a reply
  }
  if (!any()) {
    absent_.clear();
    connections_.clear();
  }
  call.complete(failure ? *std::move(failure) : built_reply(out));
}

const Subscriptions::Names::value_type& Subscriptions::list(Family family, const std::string& name) {
  const auto& entry = *names_.at(family).emplace(name, servers_for(family, name)).first;
  kept_bytes_ += subscription_size(entry);
  client_.caller().kept_bytes += subscription_size(entry);
  return entry;
}

Subscriptions::Names::node_type Subscriptions::unlist(Family family, Names::iterator entry) {
  kept_bytes_ -= subscription_size(*entry);
  client_.caller().kept_bytes -= subscription_size(*entry);
  return names_.at(family).extract(entry);
}

Task<std::optional<routing::Reply>> Subscriptions::tell_servers(const Command& command, const Names& names) {
  std::optional<routing::Reply> failure;
  for (auto next = names.begin(); next != names.end() && !client_.caller().gone;) {
    const auto first = next;
    std::deque<routing::Request, memory::Allocator<routing::Request>> requests;
    routing::Together together;
    for (; next != names.end() && requests.size() < requests_per_round_trip; ++next) {
      routing::Request request{.bytes = encode_command({command.name, next->first})};
      set_form(request, Form::subscription);
      for (routing::Server* server : next->second) {
        auto& connection = connections_[server];
        if (!connection) connection = server->open_private({.resp3 = true}, this);
        together.send(*connection, requests.emplace_back(request));
      }
    }
    co_await together.replies();
    auto answered = requests.begin();
    for (auto entry = first; entry != next; ++entry) {
      // A refusal decides. Short of that, one server that listens is enough.
      routing::Reply verdict = no_servers_error();
      verdict.outcome = routing::Outcome::unreached;
      for (routing::Server* server : entry->second) {
        const routing::Reply& reply = (answered++)->reply;
        if (reply.server_failed()) go_without(*server);
        if (verdict.server_failed() || reply.outcome == routing::Outcome::error) verdict = reply;
      }
      if (!verdict.succeeded()) failure = std::move(verdict);
    }
  }
  co_return failure;
}

void Subscriptions::go_without(routing::Server& server) {
  absent_.insert(&server);
  if (!timer_set()) client_.loop().set_timer(*this, client_.loop().now() + absence_check_every);
}

// Nothing is published on a server while it is down. Once it is up, this client is missing messages.
void Subscriptions::on_timer() {
  if (absent_.empty() || client_.loop().stopping()) return;
  if (std::ranges::any_of(absent_, [](const auto* server) { return server->state().health.up(); })) {
    return on_connection_lost();
  }
  client_.loop().set_timer(*this, client_.loop().now() + absence_check_every);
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
  const std::string_view name = reader.text();
  if (!names_.at(family).contains(name)) return;
  const std::string_view its_channel = family == pattern ? reader.text() : name;
  if (tells_of_reserved_key(its_channel, reader.text())) return;
  pushed_ = true;
  // A message holds only strings, so the two versions differ in the first byte alone.
  if (!session_.lane().resp3) message.writable()[0] = '*';
  client_.push(std::move(message));
}

}  // namespace sluice::redis
