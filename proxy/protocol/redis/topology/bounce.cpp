#include "proxy/protocol/redis/topology/bounce.h"

#include <algorithm>
#include <array>
#include <limits>

#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/transaction_syntax.h"

namespace sluice::redis {
namespace {

// A server's own words are matched, because a module or a read-only script may fail with the same code.
constexpr std::string_view slot_divided = "TRYAGAIN Multiple keys request during rehashing of slot";
constexpr auto unavailability = std::to_array<std::string_view>(
    {"CLUSTERDOWN The cluster is down", "CLUSTERDOWN Hash slot not served", "LOADING Redis is loading",
     "LOADING Valkey is loading", "READONLY You can't write against a read only replica",
     "TRYAGAIN Slot is being trimmed",
     "UNBLOCKED force unblock from blocking operation, instance state changed"});

Bounce redirection(Bounce::Kind kind, std::string_view slot_and_address) {
  const std::size_t space = slot_and_address.find(' ');
  if (space == std::string_view::npos || !to_integer(slot_and_address.substr(0, space))) return {};
  auto target = node_address(slot_and_address.substr(space + 1));
  return target ? Bounce{kind, *std::move(target)} : Bounce();
}

}  // namespace

Bounce bounce_of(const routing::Request& request) {
  using routing::Outcome;
  const Outcome outcome = request.reply.outcome;
  // A blocked read would start again from a later moment, and skip what came in between.
  if (outcome == Outcome::unknown && (request.writes() || request.patient)) return {};
  const std::string_view error = ending_of(request.reply.bytes).cause;
  if (form_of(request) == Form::script && (outcome == Outcome::error || error.starts_with("LOADING ")))
    return {};
  if (request.reply.server_failed()) return {Bounce::Kind::unavailable, {}};
  if (form_of(request) == Form::enclosed_script && error.starts_with("OOM ")) return {Bounce::Kind::full, {}};
  if (error.starts_with("MOVED ")) return redirection(Bounce::Kind::moved, error.substr(6));
  if (error.starts_with("ASK ")) return redirection(Bounce::Kind::ask, error.substr(4));
  if (error == slot_divided) return {Bounce::Kind::divided, {}};
  const bool unavailable = std::ranges::any_of(
      unavailability, [error](std::string_view words) { return error.starts_with(words); });
  return {unavailable ? Bounce::Kind::unavailable : Bounce::Kind::none, {}};
}

std::optional<config::Address> node_address(std::string_view host, std::string_view port) {
  const std::int64_t number = to_integer(port).value_or(0);
  if (number <= 0 || number > std::numeric_limits<std::uint16_t>::max()) return std::nullopt;
  return config::Address{.host = std::string(host), .port = static_cast<std::uint16_t>(number)};
}

std::optional<config::Address> node_address(std::string_view host_and_port) {
  const std::size_t colon = host_and_port.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  return node_address(host_and_port.substr(0, colon), host_and_port.substr(colon + 1));
}

}  // namespace sluice::redis
