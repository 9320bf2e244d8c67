#include "proxy/net/listening_addresses.h"

#include <algorithm>
#include <system_error>

#include "routing/core/log.h"

namespace sluice::net {

Listening ListeningAddresses::open(const config::Table& table) {
  std::erase_if(still_open_, [](const auto& entry) { return entry.second.expired(); });
  Listening listening;
  for (const config::Listener& listener : table.listeners) {
    const std::string address = listener.listen.text();
    const auto kept = still_open_[address].lock();
    still_open_[address] = listening[address] = kept ? kept : bind(listener);
  }
  return listening;
}

void ListeningAddresses::use(Listening listening, const config::Table& table) {
  for (const config::Listener& listener : table.listeners) {
    const std::string address = listener.listen.text();
    listening.at(address)->configure(listener, table.limits);
    if (!in_use_.contains(address)) log::info("listener {} is on {}", listener.name, address);
  }
  in_use_ = std::move(listening);
}

std::shared_ptr<const ListeningSockets> ListeningAddresses::bind(const config::Listener& listener) const {
  try {
    return std::make_shared<ListeningSockets>("listener " + listener.name, listener.listen, listener.mode);
  } catch (const std::system_error& error) {
    const auto has_the_port = [&](const auto& entry) {
      return entry.second->address().port == listener.listen.port;
    };
    if (error.code() != std::errc::address_in_use || listener.listen.is_unix() ||
        std::ranges::none_of(in_use_, has_the_port))
      throw;
    throw std::runtime_error(
        fmt::format("{}; moving a port to an overlapping address takes a restart", error.what()));
  }
}

}  // namespace sluice::net
