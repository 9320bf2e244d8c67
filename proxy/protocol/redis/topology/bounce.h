// Recognises the replies with which a Cluster node or a demoted primary turns a request away unrun.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "config/table.h"
#include "routing/core/request.h"

namespace sluice::redis {

struct Bounce {
  enum class Kind : std::uint8_t {
    none,
    moved,        // the slot belongs to `target`
    ask,          // the slot is on its way to `target`, and the keys are not here
    divided,      // the slot is on its way, and only some of the keys have arrived
    unavailable,  // the server is unreachable, not ready, or no longer a primary
    full,         // Redis 7.0 queues nothing past `maxmemory`, though it would run the script bare
  };
  Kind kind = Kind::none;
  config::Address target;  // with no host when that is the sender's own

  explicit operator bool() const { return kind != Kind::none; }
};

// False for nearly every reply, and cheap enough to ask of each.
inline bool may_have_bounced(const routing::Request& request) {
  return !request.reply.succeeded() || request.replies > 1;
}

// Anything but `none` means that the request is safe to send again.
Bounce bounce_of(const routing::Request& request);

// Reads an address as Redis prints it, where an IPv6 host has no brackets.
std::optional<config::Address> node_address(std::string_view host, std::string_view port);
std::optional<config::Address> node_address(std::string_view host_and_port);

}  // namespace sluice::redis
