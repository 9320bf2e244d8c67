// Addresses, durations and sizes as people write them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/table.h"

namespace sluice::config {

// Keys that the proxy stores for itself start with this.
inline constexpr std::string_view reserved_prefix = "__sluice:";

// "host:port", "[::1]:port" or "unix:/path".
std::optional<Address> parse_address(std::string_view text);
// "250ms", "1.5s", "1m30s", "2h", "7d" or "0"; whole milliseconds only.
std::optional<Duration> parse_duration(std::string_view text);
// "4096", "64MiB", "64Mi" or "1.5GB".
std::optional<std::size_t> parse_size(std::string_view text);
// A finite decimal number and nothing else.
std::optional<double> parse_number(std::string_view text);

// The largest unit that loses nothing.
std::string format_duration(Duration duration);
std::string format_size(std::size_t bytes);

bool is_host_name(std::string_view text);
// Whether only this machine can reach the address. Needs no look-up, so other host names are not local.
bool is_local(const Address& address);
// Equal for spellings of one address, such as "LOCALHOST:1" and "127.0.0.1:1".
std::string canonical(const Address& address);

// The members that the table itself names: the servers, or a Sentinel pool's masters with no address.
std::vector<Server> listed_members(const Pool& pool);
// What a server is known by on the ring, as in libmemcached.
std::string ring_label(const Server& server);
// The order in which labels win a shared point: the shorter, then the bytewise smaller.
bool label_precedes(std::string_view left, std::string_view right);

}  // namespace sluice::config
