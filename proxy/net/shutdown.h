// Decides when a proxy that has been told to stop has nothing left to do.
#pragma once

#include <cstdint>
#include <optional>

#include "routing/core/plan.h"
#include "routing/core/shared.h"

namespace sluice::net {

class Shutdown {
 public:
  explicit Shutdown(const routing::Shared& shared) : shared_(shared) {}

  // The first starts the grace, and the second ends it.
  void on_signal(const routing::Plan& plan, TimePoint now);
  [[nodiscard]] bool begun() const { return deadline_.has_value(); }
  // To be asked often, from the start.
  bool finished(const routing::Plan& plan, TimePoint now);

 private:
  const routing::Shared& shared_;
  std::optional<TimePoint> deadline_;
  std::uint64_t newest_client_ = 0;
  TimePoint clients_gone_at_;
  std::size_t journaled_keys_ = 0;
  TimePoint replay_stalled_at_;
};

}  // namespace sluice::net
