#include "proxy/protocol/redis/key_listing.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <charconv>

#include "proxy/pipeline/broadcast.h"
#include "proxy/protocol/redis/codec.h"
#include "proxy/protocol/redis/footprint.h"
#include "proxy/protocol/redis/resp.h"
#include "routing/core/ask.h"
#include "routing/core/versions.h"

namespace sluice::redis {
namespace {

using routing::Reply;

bool places_on(const routing::Pool& pool, const routing::Server& server, std::string_view key) {
  // While a Cluster's slot moves, its keys are on two nodes.
  if (pool.plan().placement->by_slot() && pool.plan().settings->name == server.state().pool) return true;
  const routing::Server* owner = pool.locate(key).server;
  return owner != nullptr && same_address(*owner, server);
}

// A client's cursor holds the server's own cursor, that server's index, a count of restarts and a stamp of
// the list of servers. That keeps it small, for the clients that hold it as a double.
struct ScanPosition {
  static constexpr std::uint64_t stamps = 1 << 14;
  static constexpr std::uint64_t most_starts = 4;

  static std::uint64_t stamp_of(const Vector<routing::Server*>& servers) {
    std::string addresses;
    for (const routing::Server* server : servers) addresses += server->state().address.text() + ' ';
    return routing::hash_key(addresses) % stamps;
  }

  // Under another list of servers the cursor would skip keys. A scan may repeat them, so it starts again.
  static ScanPosition read(std::uint64_t cursor, const Vector<routing::Server*>& servers) {
    const std::uint64_t restarts = cursor / stamps % most_starts;
    if (cursor != 0 && cursor % stamps != stamp_of(servers)) return {.restarts = restarts + 1};
    const std::uint64_t place = cursor / stamps / most_starts;
    return {place % servers.size(), place / servers.size(), restarts};
  }

  [[nodiscard]] std::uint64_t cursor(const Vector<routing::Server*>& servers) const {
    if (index == servers.size()) return 0;
    return ((own_cursor * servers.size() + index) * most_starts + restarts) * stamps + stamp_of(servers);
  }

  std::size_t index = 0;
  std::uint64_t own_cursor = 0;
  std::uint64_t restarts = 0;
};

}  // namespace

KeyListing::KeyListing(pipeline::Client& client, const routing::Request& command)
    : client_(client),
      command_(command),
      servers_(pipeline::servers_of(client.routes().fallback_pools())),
      fallbacks_(servers_.size()) {
  std::ranges::copy(pipeline::servers_of(client.routes().pools()), std::back_inserter(servers_));
}

// A server may also hold the proxy's own keys, another route's, and those left behind when the ring changed.
bool KeyListing::is_visible(std::size_t server, std::string_view key) const {
  const routing::Entrance* entrance = client_.routes().match(key);
  if (entrance == nullptr) return false;
  const auto places = [&](const routing::Pool* pool) { return places_on(*pool, *servers_[server], key); };
  if (server >= fallbacks_) return places(&entrance->pool());
  return !places(&entrance->pool()) && std::ranges::any_of(entrance->fallback_pools(), places);
}

// A fallback that is down, or lacks the database, has no keys to give.
bool KeyListing::is_passed_over(std::size_t server, const Reply& reply) const {
  if (server >= fallbacks_ || reply.succeeded()) return false;
  return reply.server_failed() || reply.bytes.view().find(Codec::lane_refusal) != std::string_view::npos;
}

const Reply* KeyListing::failure_among(const Vector<Reply>& replies) const {
  for (std::size_t server = 0; server < replies.size(); ++server) {
    if (!replies[server].succeeded() && !is_passed_over(server, replies[server])) return &replies[server];
  }
  return nullptr;
}

Task<Reply> KeyListing::scan(Vector<std::string_view> words) const {
  std::uint64_t cursor = 0;
  const std::string_view given = words[1];
  const auto parsed = std::from_chars(given.begin(), given.end(), cursor);
  if (parsed.ec != std::errc() || parsed.ptr != given.end()) co_return error_reply("ERR invalid cursor");
  const ScanPosition position = ScanPosition::read(cursor, servers_);
  if (position.restarts == ScanPosition::most_starts) {
    co_return proxy_error(
        "the servers keep changing under this scan; send all its pages to proxies with one table");
  }
  const std::size_t server = position.index;
  const std::string own_cursor = std::to_string(position.own_cursor);
  words[1] = own_cursor;
  routing::Request request{.bytes = encode_command(words), .lane = command_.lane};
  co_await routing::Ask(*servers_[server], request);
  if (is_passed_over(server, request.reply)) request.reply = literal_reply("*2\r\n$1\r\n0\r\n*0\r\n");
  if (!request.reply.succeeded()) co_return request.reply;

  Reader reader(request.reply.bytes);
  reader.enter();
  const auto next = static_cast<std::uint64_t>(reader.integer());
  Vector<std::string_view> keys;
  for (std::size_t left = reader.enter(); left != 0; --left) {
    if (const auto key = reader.text(); is_visible(server, key)) keys.push_back(key);
  }
  cursor = ScanPosition{next == 0 ? server + 1 : server, next, position.restarts}.cursor(servers_);
  BytesBuilder out;
  co_return built_reply(add_strings(out << ArrayOf{2} << Bulk{std::to_string(cursor)}, keys));
}

Task<Reply> KeyListing::keys() const {
  const Vector<Reply> replies = co_await pipeline::broadcast(command_, servers_);
  if (const Reply* failure = failure_among(replies)) co_return *failure;
  constexpr std::size_t bytes_to_remember_a_key = 64;
  std::size_t size = 0;
  std::size_t remembered = 0;
  for (std::size_t server = 0; server < servers_.size(); ++server) {
    size += replies[server].bytes.size();
    if (server < fallbacks_ && replies[server].succeeded())
      remembered += Reader(replies[server].bytes).enter();
  }
  if (auto refusal = client_.refuse_merge(2 * size + remembered * bytes_to_remember_a_key))
    co_return *refusal;

  boost::unordered_flat_set<std::string_view> on_fallbacks;
  BytesBuilder keys(size);
  std::size_t count = 0;
  for (std::size_t server = 0; server < servers_.size(); ++server) {
    if (!replies[server].succeeded()) continue;
    Reader reader(replies[server].bytes);
    for (std::size_t left = reader.enter(); left != 0; --left) {
      const std::string_view key = reader.text();
      if (!is_visible(server, key) || on_fallbacks.contains(key)) continue;
      if (server < fallbacks_) on_fallbacks.insert(key);
      keys << Bulk{key};
      ++count;
    }
  }
  BytesBuilder head;
  co_return Reply{routing::Outcome::hit, Bytes::join({(head << ArrayOf{count}).finish(), keys.finish()})};
}

Task<Reply> KeyListing::random_key() const {
  const Vector<Reply> replies = co_await pipeline::broadcast(command_, servers_);
  if (const Reply* failure = failure_among(replies)) co_return *failure;
  Vector<const Reply*> candidates;
  for (std::size_t server = 0; server < servers_.size(); ++server) {
    const Reply& reply = replies[server];
    if (reply.outcome == routing::Outcome::hit && is_visible(server, Reader(reply.bytes).text())) {
      candidates.push_back(&reply);
    }
  }
  // Every server may have drawn a hidden key.
  if (candidates.empty()) co_return co_await first_visible_key();
  co_return *candidates[client_.loop().random() % candidates.size()];
}

Task<Reply> KeyListing::first_visible_key() const {
  std::string cursor = "0";
  do {
    Vector<std::string_view> words{"SCAN", cursor, "COUNT", "1000"};
    const Reply page = co_await scan(std::move(words));
    if (!page.succeeded()) co_return page;
    Reader reader(page.bytes);
    reader.enter();
    cursor = reader.text();
    if (reader.enter() != 0) co_return bulk_reply(reader.text());
  } while (cursor != "0" && !client_.caller().gone);
  co_return literal_reply(null_value(command_.lane));
}

}  // namespace sluice::redis
