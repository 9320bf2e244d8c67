#include "config/values.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "config/text.h"

namespace sluice::config {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

constexpr auto duration_units =
    std::to_array<Unit>({{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}});
// A lone K, M or G is left out: Redis, Memcached and Kubernetes disagree on what it means.
constexpr auto size_units = std::to_array<Unit>({{"GiB", 1U << 30U},
                                                 {"MiB", 1U << 20U},
                                                 {"KiB", 1U << 10U},
                                                 {"B", 1},
                                                 {"Gi", 1U << 30U},
                                                 {"Mi", 1U << 20U},
                                                 {"Ki", 1U << 10U},
                                                 {"GB", 1'000'000'000},
                                                 {"MB", 1'000'000},
                                                 {"KB", 1000},
                                                 {"", 1}});
constexpr double largest_quantity = 1e15;  // still exact in a double

std::string_view take_until(std::string_view& text, std::size_t end) {
  const auto taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

// Takes a number and its unit off the front of `text`.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  constexpr std::string_view digits = "0123456789.";
  const auto number = parse_number(take_until(text, text.find_first_not_of(digits)));
  const auto name = lower_case(trimmed(take_until(text, text.find_first_of(digits))));
  const auto unit = std::ranges::find(units, name, [](const Unit& each) { return lower_case(each.name); });
  if (!number || unit == units.end()) return std::nullopt;
  return *number * static_cast<double>(unit->factor);
}

std::string format_quantity(std::uint64_t amount, std::span<const Unit> units) {
  if (amount == 0) return "0";
  const auto unit = std::ranges::find_if(units, [&](const Unit& each) { return amount % each.factor == 0; });
  return fmt::format("{}{}", amount / unit->factor, unit->name);
}

// The usual spelling of a numeric host of that family.
std::optional<std::string> numeric_host(int family, const std::string& host) {
  in6_addr bytes{};
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (inet_pton(family, host.c_str(), &bytes) != 1) return std::nullopt;
  return inet_ntop(family, &bytes, text.data(), text.size());
}

std::string canonical_host(const std::string& host) {
  const auto name = lower_case(host);
  return name == "localhost" ? "127.0.0.1" : numeric_host(AF_INET6, name).value_or(name);
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::optional<Address> parse_address(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  if (constexpr std::string_view scheme = "unix:"; text.starts_with(scheme)) {
    text.remove_prefix(scheme.size());
    if (text.empty() || text.size() >= sizeof(sockaddr_un::sun_path)) return std::nullopt;
    return Address{.path = std::string(text)};
  }
  const auto colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  Address address{.host = std::string(text.substr(0, colon))};
  const auto port = text.substr(colon + 1);
  const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
  if (error != std::errc{} || end != port.end() || address.port == 0) return std::nullopt;

  if (address.host.starts_with('[') && address.host.ends_with(']')) {
    address.host = address.host.substr(1, address.host.size() - 2);
    if (!numeric_host(AF_INET6, address.host)) return std::nullopt;
  } else if (!is_host_name(address.host) && !numeric_host(AF_INET, address.host)) {
    return std::nullopt;
  }
  return address;
}

std::optional<Duration> parse_duration(std::string_view text) {
  if (text == "0") return Duration::zero();
  if (text.find('M') != std::string_view::npos && !text.ends_with("MS")) return std::nullopt;  // months?
  double total = 0;
  do {
    const auto part = take_quantity(text, duration_units);
    if (!part) return std::nullopt;
    total += *part;
  } while (!text.empty());
  if (total > largest_quantity || std::abs(total - std::round(total)) > 1e-4) return std::nullopt;
  return Duration(std::llround(total));
}

std::optional<std::size_t> parse_size(std::string_view text) {
  const auto bytes = take_quantity(text, size_units);
  if (!bytes || !text.empty() || *bytes > largest_quantity) return std::nullopt;
  return static_cast<std::size_t>(std::llround(*bytes));
}

std::string format_duration(Duration duration) {
  return format_quantity(static_cast<std::uint64_t>(duration.count()), duration_units);
}

std::string format_size(std::size_t bytes) { return format_quantity(bytes, size_units); }

bool is_host_name(std::string_view text) {
  constexpr std::size_t longest = 254;
  // Digits and dots alone are an IPv4 address, or a slip in one.
  return text.size() <= longest && is_word(text, "-_.") &&
         text.find_first_not_of("0123456789.") != std::string_view::npos;
}

bool is_local(const Address& address) {
  const auto host = canonical_host(address.host);
  return address.is_unix() || host == "::1" || (host.starts_with("127.") && numeric_host(AF_INET, host));
}

std::string canonical(const Address& address) {
  return Address{canonical_host(address.host), address.port, address.path}.text();
}

std::vector<Server> listed_members(const Pool& pool) {
  auto members = pool.servers;
  if (pool.sentinel) {
    for (const auto& master : pool.sentinel->masters) members.push_back({.name = master});
  }
  return members;
}

std::string ring_label(const Server& server) {
  constexpr std::uint16_t memcached_port = 11211;
  const auto& address = server.address;
  if (!server.name.empty()) return server.name;
  if (address.port == memcached_port) return address.host;
  return fmt::format("{}:{}", address.is_unix() ? address.path : address.host, address.port);
}

bool label_precedes(std::string_view left, std::string_view right) {
  return std::pair(left.size(), left) < std::pair(right.size(), right);
}

}  // namespace sluice::config
