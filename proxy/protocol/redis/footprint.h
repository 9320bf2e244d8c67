// The keys that a command or a transaction touches on one server. Such a command bypasses the policies,
// so its keys are announced to them instead; see routing::Notice.
#pragma once

#include <optional>
#include <span>

#include "proxy/pipeline/client.h"
#include "proxy/protocol/redis/command_table.h"
#include "routing/core/task.h"

namespace sluice::redis {

class Footprint {
 public:
  explicit Footprint(routing::Lane lane) : lane_(lane) {}

  // Each returns the refusal when a key has no route, or is not where the others are.
  std::optional<routing::Reply> add_key(const routing::ListenerRoutes& routes, Bytes key, bool writes);
  std::optional<routing::Reply> add_command(const routing::ListenerRoutes& routes, const Command& command,
                                            const Bytes& bytes, Arguments words);
  std::optional<routing::Reply> add_shard(routing::Shard shard);
  // `other` has this shard, or one of the two has none.
  void absorb(Footprint other);

  // No server until something has been added.
  [[nodiscard]] routing::Shard shard() const { return shard_; }
  [[nodiscard]] std::optional<std::string_view> only_key() const {
    return keys_.size() == 1 ? std::optional(keys_.front().name.view()) : std::nullopt;
  }
  // Whether any key is on a route with policies.
  [[nodiscard]] bool guarded() const { return guarded_; }
  // Of the first key's route, in the table that `routes` belongs to.
  [[nodiscard]] routing::RouteCounters* counters(const routing::ListenerRoutes& routes) const;
  // Whether the keys are still served on this connection under these routes.
  [[nodiscard]] bool still_holds(const routing::ListenerRoutes& routes,
                                 const routing::PrivateConnection& connection) const;

  // Sends `request` to `route`, between its two notices. The reply is left in the request.
  Task<bool> run(pipeline::Client& client, routing::Route& route, routing::Request& request) const;
  // The two halves of `run`. Each returns whether the request may go on, and otherwise sets its reply.
  Task<bool> announce_before(pipeline::Client& client, routing::Request& request) const;
  Task<bool> announce_after(pipeline::Client& client, routing::Request& request) const;
  // In place of `announce_after` once the client's listener is gone: other listeners may still serve the
  // keys.
  Task<bool> announce_elsewhere(pipeline::Client& client, const routing::PrivateConnection& connection,
                                routing::Request& request) const;

 private:
  struct Key {
    Bytes name;
    bool written;
    bool removed = false;
  };

  Task<bool> announce(pipeline::Client& client, const routing::ListenerRoutes& routes, routing::Notice notice,
                      routing::Request& request) const;

  routing::Lane lane_;
  routing::Shard shard_;
  Vector<Key> keys_;
  bool guarded_ = false;
};

// Whichever pools list them.
inline bool same_address(const routing::Server& left, const routing::Server& right) {
  return left.state().journal == right.state().journal;
}

routing::Reply cross_shard_error();
// For a command with no key: a server of the listener's pools that is up, if any is.
routing::Shard any_shard(const routing::ListenerRoutes& routes);
// Publishers and subscribers of a channel meet on the server that a key of that name would have.
routing::Shard channel_shard(const routing::ListenerRoutes& routes, std::string_view channel);
routing::Reply no_servers_error();

}  // namespace sluice::redis
