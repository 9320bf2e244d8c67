// SCAN, KEYS and RANDOMKEY: the keys that a client could read through its listener.
#pragma once

#include "proxy/pipeline/client.h"
#include "routing/core/task.h"

namespace sluice::redis {

class KeyListing {
 public:
  // `command` is the client's. Use it inside a barrier, on a listener that has servers.
  KeyListing(pipeline::Client& client, const routing::Request& command);

  [[nodiscard]] Task<routing::Reply> scan(Vector<std::string_view> words) const;
  [[nodiscard]] Task<routing::Reply> keys() const;
  [[nodiscard]] Task<routing::Reply> random_key() const;

 private:
  [[nodiscard]] bool is_visible(std::size_t server, std::string_view key) const;
  [[nodiscard]] bool is_passed_over(std::size_t server, const routing::Reply& reply) const;
  // The first reply that spoils the whole.
  [[nodiscard]] const routing::Reply* failure_among(const Vector<routing::Reply>& replies) const;
  [[nodiscard]] Task<routing::Reply> first_visible_key() const;

  pipeline::Client& client_;
  const routing::Request& command_;
  // Those of the fallback pools come first, so that a key which moves to its owner is met on one or the
  // other. A server can be listed in both roles.
  Vector<routing::Server*> servers_;
  std::size_t fallbacks_;
};

}  // namespace sluice::redis
