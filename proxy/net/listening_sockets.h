// The bound sockets behind one `listen` address. A host name may have several.
#pragma once

#include <sys/types.h>

#include <vector>

#include "config/table.h"
#include "routing/core/descriptor.h"

namespace sluice::net {

class ListeningSockets {
 public:
  // Throws std::system_error when it cannot listen.
  explicit ListeningSockets(const config::Listener& listener);
  ListeningSockets(const ListeningSockets&) = delete;
  ListeningSockets& operator=(const ListeningSockets&) = delete;
  ~ListeningSockets();

  // Applies the settings that may change while listening.
  void configure(const config::Listener& listener, const config::Limits& limits) const;
  [[nodiscard]] const std::vector<Descriptor>& sockets() const { return sockets_; }

 private:
  config::Address address_;
  std::vector<Descriptor> sockets_;
  ino_t file_ = 0;
};

}  // namespace sluice::net
