// Commands that go whole to the one server that holds their keys: RENAME, scripts, blocking pops.
#include "proxy/protocol/redis/session.h"
#include "routing/core/ask.h"

namespace sluice::redis {

Job run_on_one_server(Session& session, Call& call, Footprint footprint) {
  pipeline::Client& client = session.client;
  call.counters = footprint.counters(client.routes());
  // With no policy about, the shared connection keeps the order by itself.
  if (!client.routes().plain()) co_await client.barrier(call);
  co_await footprint.run(client, *footprint.shard().server, call);
  call.complete();
}

Job run_blocking(Session& session, Call& call, Footprint footprint) {
  pipeline::Client& client = session.client;
  co_await client.barrier(call);
  const bool cleared = co_await footprint.announce_before(client, call);
  if (!cleared || client.caller().gone) co_return call.complete();

  const std::shared_ptr<PrivateLink> link = session.links.to(*footprint.shard().server, call.lane);
  const Session::Blocked blocked{footprint, *link};
  session.blocked = &blocked;
  call.patient = true;
  call.slot = footprint.shard().slot;
  // The server decides, as it would for a client of its own: what is there already is popped, but it does
  // not wait for a client that has left.
  if (client.input_ended()) link->connection->hang_up();
  client.begin_long_wait();
  co_await routing::Ask(*link->connection, call);
  session.blocked = nullptr;
  link->spent = link->spent || client.input_ended();

  if (client.end_long_wait()) {
    call.counters = footprint.counters(client.routes());
    co_await footprint.announce_after(client, call);
  } else {
    co_await footprint.announce_elsewhere(client, *link->connection, call);
  }
  if (call.reply.server_failed() && client.input_ended()) {
    call.reply.bytes = {};
    client.close_when_answered();
  }
  call.complete();
}

}  // namespace sluice::redis
