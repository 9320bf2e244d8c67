#include "proxy/pipeline/broadcast.h"

#include <algorithm>
#include <set>

#include "proxy/pipeline/worker.h"
#include "routing/core/ask.h"

namespace sluice::pipeline {

Vector<routing::Server*> servers_of(std::span<routing::Pool* const> pools) {
  Vector<routing::Server*> servers;
  std::set<const routing::Journal*> seen;  // there is one journal per address
  for (const routing::Pool* pool : pools) {
    for (const auto& server : pool->servers()) {
      if (seen.insert(server->state().journal.get()).second) servers.push_back(server.get());
    }
  }
  return servers;
}

Task<Vector<routing::Reply>> send_to_each(const routing::Request& request, Vector<routing::Route*> routes) {
  Vector<routing::Request> requests(routes.size(), request.duplicate());
  routing::Together together;
  for (std::size_t index = 0; index < routes.size(); ++index) together.send(*routes[index], requests[index]);
  co_await together.replies();
  Vector<routing::Reply> replies;
  replies.reserve(requests.size());
  for (auto& answered : requests) replies.push_back(std::move(answered.reply));
  co_return replies;
}

routing::Reply worst_of(const Client& client, const Vector<routing::Reply>& replies) {
  if (replies.empty()) return client.dialect().refusal("there are no servers yet");
  const auto failed = std::ranges::find_if(replies, [](const auto& reply) { return !reply.succeeded(); });
  return failed == replies.end() ? replies.front() : *failed;
}

Task<routing::Reply> flush_everything(Client& client, const routing::Request& request) {
  const config::Listener& listener = client.routes().settings();
  if (!listener.allow_flush) {
    co_return client.dialect().refusal("flushing is off; set allow_flush: true on listener " + listener.name);
  }
  routing::Versions& versions = client.worker().shared.versions;
  const routing::FillGuard::Write no_copies(client.worker().shared.warming);
  const routing::FillGuard::Write no_loads(client.worker().shared.loading);
  co_await no_copies.wait(client.worker().loop);
  co_await no_loads.wait(client.worker().loop);
  versions.raise_all();
  const auto servers = servers_of(client.routes().pools_with_copies());
  const auto replies = co_await broadcast(request, servers);
  versions.raise_all();
  co_return worst_of(client, replies);
}

}  // namespace sluice::pipeline
