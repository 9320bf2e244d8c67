// What text and binary sessions both do with a client.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proxy/pipeline/client.h"
#include "proxy/protocol/memcached/commands.h"
#include "routing/core/task.h"

namespace sluice::memcached {

// Clients choose features by the number, so it is that of the release whose behaviour the proxy follows.
inline constexpr std::string_view advertised_version = "1.6.18-sluice";

// A copy of `key`, which costs nothing where it follows the verb of `command`, as it mostly does.
inline Bytes keep_key(const Bytes& command, std::string_view key) {
  const std::string_view after_verb = command.view().substr(command.view().find(' ') + 1, key.size());
  return after_verb == key ? command.slice(after_verb) : Bytes::copy(key);
}

inline void route_command(pipeline::Client& client, Command&& command, Bytes key, std::uint32_t style,
                          std::uint32_t opaque = 0) {
  pipeline::Call& call = client.begin(std::move(command.bytes));
  command.describe(call);
  call.key = std::move(key);
  call.style = style;
  call.opaque = opaque;
  client.route(call);
}

// Completes `call`, the client's newest, with OK or an error. `delay` is an expiry time.
Job flush_all(pipeline::Client& client, pipeline::Call& call, std::int32_t delay);

using Statistics = std::vector<std::pair<std::string_view, std::string>>;
// The proxy's own figures. A group that only a server has is empty; none when there is no such group.
std::optional<Statistics> statistics(const pipeline::Client& client, std::string_view group);

}  // namespace sluice::memcached
