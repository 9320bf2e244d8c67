// The admin port. It runs on a thread of its own and only reads, so nothing it does can stall traffic.
#pragma once

#include <functional>
#include <memory>

#include "config/table.h"
#include "routing/core/shared.h"
#include "routing/core/snapshot.h"

namespace sluice::admin {

class AdminServer {
 public:
  // `snapshot` is called on the admin thread. Throws std::system_error when it cannot listen.
  AdminServer(const config::Address& address, const routing::Shared& shared,
              std::function<routing::Snapshot()> snapshot);
  ~AdminServer();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice::admin
