#include "routing/policies/copy_keeper.h"

#include <algorithm>

#include "routing/core/ask.h"
#include "routing/policies/signature.h"

namespace sluice::routing {

Vector<Server*> CopyKeeper::servers_of(std::string_view key) const {
  Vector<Server*> servers;
  if (pool_.servers().empty()) return servers;
  for (const std::size_t member : pool_.plan().placement->spread(key, widest_.copies)) {
    servers.push_back(pool_.servers()[member].get());
  }
  return servers;
}

Request CopyKeeper::ask_marker(const Request& subject) const {
  return dialect_.get(subject, dialect_.sibling("hot", subject.key));
}

Task<bool> CopyKeeper::remove_all(const Request& subject) const {
  const Vector<Server*> servers = servers_of(subject.key);
  Vector<Request> removals(servers.size(), dialect_.remove(subject, copy_name(subject.key)));
  Together together;
  for (std::size_t rank = 1; rank < servers.size(); ++rank) together.send(*servers[rank], removals[rank]);
  co_await together.replies();
  bool all_removed = true;
  for (std::size_t rank = 1; rank < servers.size(); ++rank) {
    if (removals[rank].reply.succeeded()) continue;
    ledger_->distrust(key_identity(subject), rank, loop_.now() + outlives_copies());
    all_removed = false;
  }
  co_return all_removed;
}

// The order is the whole argument. A write that comes before the marker is seen by the read; one that comes
// after finds the marker and removes the copy, and with it the lease that the reply is appended under.
Task<bool> CopyKeeper::fill(Request read, Server& owner, Server& holder, Duration ttl) const {
  const auto life_in = [this](const Reply& reply) {
    return reply.outcome == Outcome::hit ? dialect_.lifetime(reply)
           : reply.succeeded()           ? Duration::max()
                                         : 0s;
  };
  Request lifetime = dialect_.ask_lifetime(read);
  co_await Ask(owner, lifetime);
  const Duration life = std::min(ttl, life_in(lifetime.reply) / 10 * 9);
  if (life < 10ms) co_return false;

  const Bytes name = copy_name(read.key);
  Request lease = dialect_.put(read, name, Copy::start(loop_.random(), life), life, Condition::if_absent);
  Request leased = dialect_.get(read, name);
  Together together;
  together.send(holder, lease);
  together.send(holder, leased);
  co_await together.replies();
  if (leased.reply.outcome != Outcome::hit) co_return false;
  const std::optional<Copy> copy = Copy::read(dialect_.value(leased.reply));
  const std::uint64_t signature = signature_of(read);
  if (!copy || copy->life() > ttl || !copy->has_room_for(0)) co_return false;
  if (copy->find(signature)) co_return true;

  Request marker =
      dialect_.put(read, dialect_.sibling("hot", read.key), "1", outlives_copies(), Condition::always);
  lifetime = dialect_.ask_lifetime(read);
  together.send(owner, marker);
  together.send(owner, read);
  together.send(owner, lifetime);
  co_await together.replies();
  const bool sound = marker.reply.outcome == Outcome::hit && read.reply.succeeded() && read.cacheable;
  // A key that expired between the read and the question would seem to have no expiry to respect.
  const bool vanished = lifetime.reply.outcome == Outcome::miss && read.reply.outcome == Outcome::hit;
  if (!sound || vanished || life_in(lifetime.reply) < copy->life() ||
      !copy->has_room_for(read.reply.bytes.size())) {
    co_return false;
  }
  Request append = dialect_.append(read, name, copy->record_of(signature, read.reply));
  co_await Ask(holder, append);
  co_return append.reply.outcome == Outcome::hit;
}

}  // namespace sluice::routing
