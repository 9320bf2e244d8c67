// The running proxy. The thread that makes it becomes the control thread: it reloads, discovers and
// shuts down, so that none of that ever holds up a worker.
#pragma once

#include <memory>
#include <string>

#include "routing/core/shared.h"
#include "routing/core/snapshot.h"

namespace sluice::net {

class Service {
 public:
  // Loads the table, listens and starts the workers. Throws when any of that fails.
  explicit Service(const std::string& file);
  ~Service();

  // Serves until a signal has asked it to stop and the clients have left or the grace has run out.
  void run();

  // Any thread may call these.
  [[nodiscard]] routing::Snapshot snapshot() const;
  [[nodiscard]] const routing::Shared& shared() const;

 private:
  class Control;
  std::unique_ptr<Control> control_;
};

}  // namespace sluice::net
