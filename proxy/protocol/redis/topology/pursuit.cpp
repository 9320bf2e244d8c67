#include "proxy/protocol/redis/topology/pursuit.h"

#include <algorithm>

#include "proxy/protocol/redis/key_by_key.h"
#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/topology/detours.h"
#include "routing/core/ask.h"

namespace sluice::redis {
namespace {

constexpr int most_hops_in_a_row = 4;
constexpr Duration shortest_retry_pause = 2ms;
constexpr Duration longest_retry_pause = 50ms;
constexpr Duration least_patience_with_a_move = 5s;
// Most slots have moved by then, and a command that is not taken apart stays atomic.
constexpr Duration patience_before_splitting = 100ms;
constexpr std::string_view asking_command = "*1\r\n$6\r\nASKING\r\n";

bool can_be_split(const routing::Request& request) {
  const Command* command = find_command(arguments_of(request.bytes).front());
  return command != nullptr && command->routing == Routing::split;
}

}  // namespace

void give_up(routing::Request& request, const Bounce& bounce) {
  if (bounce.kind != Bounce::Kind::moved && bounce.kind != Bounce::Kind::ask) return;
  request.reply = error_reply("TRYAGAIN sluice: the Cluster has not settled on a node for this slot");
}

// Where the bounce points, or else the owner as now known.
ServerPointer Pursuit::lead(const Bounce& bounce, const routing::Request& request,
                            const routing::Server& sender) const {
  if (bounce.target.port == 0) return directory.owner(master, request.slot);
  config::Address target = bounce.target;
  if (target.host.empty()) target.host = sender.state().address.host;
  return directory.find(target);
}

Task<bool> Pursuit::run(routing::Request& request, ServerPointer server) const {
  routing::Loop& loop = directory.loop();
  Duration pause{};    // none at first: the request may have waited long for its turn
  Duration blocked{};  // a blocking command's own waiting does not count
  int hops = 0;
  bool asking = false;
  while (const Bounce bounce = bounce_of(request)) {
    if (bounce.kind == Bounce::Kind::full) {
      remove_enclosure(request);
      co_await attempt(request, server, asking);
      continue;
    }
    const bool unavailable = bounce.kind == Bounce::Kind::unavailable;
    const bool divided = bounce.kind == Bounce::Kind::divided;
    ServerPointer next = lead(bounce, request, *server);
    if (!next || unavailable || bounce.kind == Bounce::Kind::moved) directory.doubt();
    if (!next && bounce.target.port == 0) co_return false;
    asking = bounce.kind == Bounce::Kind::ask;

    if (!next || next == server || divided || ++hops > most_hops_in_a_row) {
      const TimePoint deadline = unavailable
                                     ? std::min(started, outage_started) + directory.timeout()
                                     : started + std::max(directory.timeout(), least_patience_with_a_move);
      if (loop.now() - blocked >= deadline || loop.stopping()) {
        give_up(request, bounce);
        co_return false;
      }
      if (divided && loop.now() - started >= patience_before_splitting && can_be_split(request)) {
        co_return co_await run_key_by_key(request, next);
      }
      co_await loop.sleep(pause);
      pause = std::clamp(2 * pause, shortest_retry_pause, longest_retry_pause);
      hops = 0;
      if (!next) continue;  // until the node that was named is listed
      if (ServerPointer owner = directory.owner(master, request.slot)) next = std::move(owner);
      asking = false;
    }
    server = std::move(next);
    const TimePoint sent_at = loop.now();
    co_await attempt(request, server, asking);
    if (request.patient && !request.reply.server_failed()) blocked += loop.now() - sent_at;
  }
  co_return true;
}

Task<bool> Pursuit::attempt(routing::Request& request, const ServerPointer& server, bool asking) const {
  routing::Route& connection = connection_to ? connection_to(server) : *server;
  routing::Request permit{.bytes = Bytes::literal(asking_command), .lane = request.lane};
  routing::Request again = request.duplicate();
  routing::Together together;
  if (asking) together.send(connection, permit);
  together.send(connection, again);
  co_await together.replies();
  request.reply = std::move(again.reply);
  co_return request.reply.succeeded();
}

// One after the other, because a key may be named twice.
Task<bool> Pursuit::run_key_by_key(routing::Request& request, const ServerPointer& server) const {
  const auto words = arguments_of(request.bytes);
  const Command& command = *find_command(words.front());
  Vector<Bytes> replies;
  for (std::size_t position = 1; position < words.size(); position += command.step) {
    routing::Request single = request.duplicate();
    single.bytes = command_for_key(command, words, position);
    co_await attempt(single, server, false);
    co_await run(single, server);
    if (!single.reply.succeeded()) {
      request.reply = std::move(single.reply);
      if (request.reply.server_failed()) request.reply.outcome = routing::Outcome::unknown;  // some keys ran
      co_return false;
    }
    replies.push_back(std::move(single.reply.bytes));
  }
  BytesBuilder out;
  merge_key_replies(out, command.name, Vector<std::string_view>(replies.begin(), replies.end()));
  request.reply = built_reply(out);
  co_return true;
}

}  // namespace sluice::redis
