#include "proxy/protocol/redis/footprint.h"

#include <algorithm>

#include "proxy/pipeline/worker.h"
#include "proxy/protocol/redis/resp.h"
#include "routing/core/ask.h"

namespace sluice::redis {

using routing::Notice;
using routing::Reply;

namespace {

Notice notice_after(const routing::Request& request) {
  return request.reply.server_failed() ? Notice::after_failure : Notice::after;
}

}  // namespace

Reply cross_shard_error() {
  return error_reply(
      "CROSSSLOT sluice: these keys are on different servers; give them one hash tag, as in {user:7}:cart");
}

Reply no_servers_error() { return proxy_error("the pool has no servers yet"); }

routing::Shard any_shard(const routing::ListenerRoutes& routes) {
  routing::Shard found;
  for (const routing::Pool* pool : routes.pools()) {
    for (const auto& server : pool->servers()) {
      found.server = server.get();
      if (server->state().health.up()) return found;
    }
  }
  return found;
}

routing::Shard channel_shard(const routing::ListenerRoutes& routes, std::string_view channel) {
  const routing::Entrance* entrance = routes.match(channel);
  return (entrance == nullptr ? *routes.pools().front() : entrance->pool()).locate(channel);
}

std::optional<Reply> Footprint::add_shard(routing::Shard shard) {
  if (shard.server == nullptr) return no_servers_error();
  if (shard_.server != nullptr && shard != shard_) return cross_shard_error();
  shard_ = shard;
  return std::nullopt;
}

std::optional<Reply> Footprint::add_key(const routing::ListenerRoutes& routes, Bytes key, bool writes) {
  routing::Entrance* entrance = routes.match(key);
  if (entrance == nullptr) return routes.no_route(key);
  if (auto refusal = add_shard(entrance->locate(key, lane_))) return refusal;
  // Policies hear of the key from its notice, and may have somewhere else to put it.
  if (entrance->plain() && shard_.server->state().has_outdated(key, lane_))
    return entrance->pool().outdated_on(*shard_.server);
  entrance->observe(key, writes);
  guarded_ = guarded_ || !entrance->plain();
  keys_.push_back({std::move(key), writes});
  return std::nullopt;
}

std::optional<Reply> Footprint::add_command(const routing::ListenerRoutes& routes, const Command& command,
                                            const Bytes& bytes, Arguments words) {
  if (command.routing == Routing::publish) return add_shard(channel_shard(routes, words[1]));
  thread_local std::vector<std::uint32_t> positions;
  positions.clear();
  // Malformed arguments name no keys, and the server that gets them says what is wrong.
  if (!key_positions(command, words, positions)) return std::nullopt;
  for (const std::uint32_t position : positions) {
    if (auto refusal = add_key(routes, bytes.slice(words[position]), command.writes())) return refusal;
    keys_.back().removed = command.effect == Effect::remove;
  }
  const routing::Entrance* first = positions.empty() ? nullptr : routes.match(words[positions.front()]);
  const std::string_view reason = refusal_of(
      command, words, first == nullptr ? std::string_view() : first->pool().plan().settings->hash_tag,
      lane_.database);
  if (reason.empty()) return std::nullopt;
  return proxy_error(reason);
}

void Footprint::absorb(Footprint other) {
  if (shard_.server == nullptr) shard_ = other.shard_;
  guarded_ = guarded_ || other.guarded_;
  std::ranges::move(other.keys_, std::back_inserter(keys_));
}

routing::RouteCounters* Footprint::counters(const routing::ListenerRoutes& routes) const {
  const routing::Entrance* entrance = keys_.empty() ? nullptr : routes.match(keys_.front().name);
  return entrance == nullptr ? nullptr : &entrance->counters();
}

bool Footprint::still_holds(const routing::ListenerRoutes& routes,
                            const routing::PrivateConnection& connection) const {
  return std::ranges::all_of(keys_, [&](const Key& key) {
    const routing::Entrance* entrance = routes.match(key.name);
    const routing::Shard now = entrance == nullptr ? routing::Shard() : entrance->locate(key.name, lane_);
    return now.server != nullptr &&
           (same_address(*now.server, *shard_.server) || connection.leads_to(*now.server));
  });
}

Task<bool> Footprint::run(pipeline::Client& client, routing::Route& route, routing::Request& request) const {
  if (guarded_) {
    const bool cleared = co_await announce_before(client, request);
    if (!cleared) co_return false;
  }
  request.caller = &client.caller();
  request.slot = shard_.slot;
  if (keys_.size() == 1) request.key = keys_.front().name;
  co_await routing::Ask(route, request);
  if (guarded_) co_await announce_after(client, request);
  co_return request.reply.succeeded();
}

Task<bool> Footprint::announce_before(pipeline::Client& client, routing::Request& request) const {
  return announce(client, client.routes(), Notice::before, request);
}

Task<bool> Footprint::announce_after(pipeline::Client& client, routing::Request& request) const {
  return announce(client, client.routes(), notice_after(request), request);
}

Task<bool> Footprint::announce_elsewhere(pipeline::Client& client,
                                         const routing::PrivateConnection& connection,
                                         routing::Request& request) const {
  routing::Router& router = client.worker().router();
  const routing::Router::Hold hold(router);
  // Any one will do, since every route to a server has the duties of all.
  for (const routing::ListenerPlan& listener : router.plan().listeners) {
    const routing::ListenerRoutes& routes = *router.listener(listener.settings->listen);
    if (still_holds(routes, connection))
      co_return co_await announce(client, routes, notice_after(request), request);
  }
  co_return true;
}

// In batches, because a notice is many times the size of its key. A failure does not stop the later ones:
// after a write, every key's policies must hear of it.
Task<bool> Footprint::announce(pipeline::Client& client, const routing::ListenerRoutes& routes, Notice notice,
                               routing::Request& request) const {
  constexpr std::size_t batch_size = 512;
  Vector<routing::Request> notices;
  notices.reserve(std::min(keys_.size(), batch_size));
  bool cleared = true;
  for (auto key = keys_.begin(); key != keys_.end(); notices.clear()) {
    routing::Together together;
    for (; key != keys_.end() && notices.size() < batch_size; ++key) {
      routing::Entrance* entrance = routes.match(key->name);
      if (entrance == nullptr || entrance->plain() || (notice != Notice::before && !key->written)) continue;
      notices.push_back({.key = key->name,
                         .caller = &client.caller(),
                         .lane = lane_,
                         .kind = key->removed   ? routing::Kind::remove
                                 : key->written ? routing::Kind::update
                                                : routing::Kind::read,
                         .notice = notice,
                         .noticed_server = shard_.server});
      together.send(*entrance, notices.back());
    }
    co_await together.replies();
    const auto failed =
        std::ranges::find_if(notices, [](const auto& sent) { return !sent.reply.succeeded(); });
    if (failed == notices.end()) continue;
    if (std::exchange(cleared, false) && notice != Notice::after_failure) request.reply = failed->reply;
  }
  co_return cleared;
}

}  // namespace sluice::redis
