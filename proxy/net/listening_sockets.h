// The bound sockets behind one `listen` address. A host name may have several.
#pragma once

#include <sys/types.h>

#include <vector>

#include "config/table.h"
#include "routing/core/descriptor.h"

namespace sluice::net {

class ListeningSockets {
 public:
  // Throws std::system_error, which names the `owner`, when it cannot listen.
  ListeningSockets(const std::string& owner, config::Address address, std::optional<std::uint32_t> mode = {});
  ListeningSockets(const ListeningSockets&) = delete;
  ListeningSockets& operator=(const ListeningSockets&) = delete;
  ~ListeningSockets();

  // Applies the settings that may change while listening.
  void configure(const config::Listener& listener, const config::Limits& limits) const;
  [[nodiscard]] const config::Address& address() const { return address_; }
  [[nodiscard]] const std::vector<Descriptor>& sockets() const { return sockets_; }

 private:
  config::Address address_;
  std::vector<Descriptor> sockets_;
  ino_t file_ = 0;
};

}  // namespace sluice::net
