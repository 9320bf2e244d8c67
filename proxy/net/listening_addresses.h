// The listeners' sockets from one table to the next: an address that stays is never closed.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "proxy/net/listening_sockets.h"

namespace sluice::net {

// By the text of their address.
using Listening = std::map<std::string, std::shared_ptr<const ListeningSockets>>;

class ListeningAddresses {
 public:
  // Binds the addresses that are new, and changes nothing that is in use. Throws when it cannot.
  Listening open(const config::Table& table);
  // Takes up what `open` gave for this table.
  void use(Listening listening, const config::Table& table);
  [[nodiscard]] const Listening& in_use() const { return in_use_; }

 private:
  [[nodiscard]] std::shared_ptr<const ListeningSockets> bind(const config::Listener& listener) const;

  Listening in_use_;
  // The acceptor may still hold the sockets of an address that the last reload removed.
  std::map<std::string, std::weak_ptr<const ListeningSockets>> still_open_;
};

}  // namespace sluice::net
