// The keys at the top of the table.
#include <fmt/format.h>

#include "config/keys/keys.h"

namespace sluice::config {
namespace {

Type<Admin> admin_type() {
  return mapping<Admin>(
      {key("listen", &Admin::listen, maybe(address()), "The address of the metrics and the status page."),
       key("show_keys", &Admin::show_keys, flag(), "Shows the names of hot keys.")});
}

void finish_limits(const Place& place, Limits& limits) {
  if (limits.memory && limits.request_size && *limits.request_size > *limits.memory) {
    place.at("request_size").refuse("is more than `memory`; lower it");
  }
}

Type<Limits> limits_type() {
  return mapping<Limits>(
      {key("memory", &Limits::memory, maybe(byte_size(8 * mebibyte)),
           "The most memory that the process uses."),
       key("request_size", &Limits::request_size, maybe(byte_size(kibibyte)),
           "The largest request or reply."),
       key("clients", &Limits::clients, integer<std::size_t>(1, 10'000'000), "The most client connections."),
       key("journal_keys", &Limits::journal_keys, integer<std::size_t>(1, 1'000'000'000),
           "The most keys in one server's journal."),
       key("dead_peer", &Limits::dead_peer, duration(), "How long a silent or stuck peer is kept.")},
      finish_limits);
}

Type<Table> pools_type() {
  const auto pool = pool_type();
  return {[read = pool.read](const Place& pools, Table& table) {
            read_names(pools, [&](const std::string& name, const Place& place) {
              read(place, table.pools.emplace(name, Pool{.name = name}).first->second);
            });
          },
          [show = pool.show](const Table& table) -> json::value {
            json::object shown;
            for (const auto& [name, each] : table.pools) shown[name] = show(each);
            return shown;
          },
          names_schema(pool.schema)};
}

Type<Table> listeners_type() {
  const auto listener = listener_type();
  return {[read = listener.read](const Place& listeners, Table& table) {
            read_names(listeners, [&](const std::string& name, const Place& place) {
              read(place, table.listeners.emplace_back(Listener{.name = name}));
            });
          },
          [show = listener.show](const Table& table) -> json::value {
            json::object shown;
            for (const auto& each : table.listeners) shown[each.name] = show(each);
            return shown;
          },
          names_schema(listener.schema)};
}

}  // namespace

const Type<Table>& table_type() {
  static const auto type = mapping<Table>(
      {key("workers", &Table::workers, maybe(integer<std::uint32_t>(1, 256)), "Threads that serve clients."),
       key("state_dir", &Table::state_dir, directory(), "Where journals survive a restart."),
       key("admin", &Table::admin, admin_type(), "The admin port."),
       key("limits", &Table::limits, limits_type(), "Bounds on memory and connections."),
       key("shutdown",
           mapping<Table>(
               {key("grace", &Table::grace, duration(0s), "How long clients are served after SIGTERM.")}),
           "How the proxy stops."),
       key("log",
           mapping<Table>({key("slow_request", &Table::slow_request, duration(0s),
                               "Logs requests slower than this; 0 logs none.")}),
           "What is logged."),
       key("pools", pools_type(), "Groups of servers, by name.").required(),
       key("listeners", listeners_type(), "Addresses that clients connect to, by name.").required()},
      nullptr, Strays::extensions);
  return type;
}

void refuse_keys(const Place& place, std::initializer_list<std::string_view> keys, std::string_view mistake) {
  for (const auto name : keys) {
    if (place.has(name)) place.at(name).refuse(mistake);
  }
}

void require_one_of(const Place& place, std::initializer_list<std::string_view> keys) {
  const auto present = std::ranges::count_if(keys, [&](std::string_view name) { return place.has(name); });
  if (present == 1) return;
  place.refuse(fmt::format("needs exactly one of `{}`; {}", fmt::join(keys, "`, `"),
                           present == 0 ? "add one" : "keep one"));
}

}  // namespace sluice::config
