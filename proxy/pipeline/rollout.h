// Follows a new plan on its way through the workers, and tells them all how far it has come.
#pragma once

#include <functional>

#include "routing/core/loop.h"
#include "routing/core/plan.h"

namespace sluice::pipeline {

class Rollout {
 public:
  // It is used on the `control` loop alone.
  Rollout(routing::Loop& control, routing::Shared& shared) : control_(control), shared_(shared) {}

  // Comes before any worker is given `plan`. Returns the `on_drained` for each one's `install`.
  std::function<void()> begin(const routing::Plan& plan) {
    shared_.settled_generation = 0;
    shared_.newest_generation = plan.generation;
    undrained_workers_ = shared_.workers;
    return [this, generation = plan.generation] {
      control_.post([this, generation] {
        if (generation == shared_.newest_generation && --undrained_workers_ == 0) {
          shared_.settled_generation = generation;
        }
      });
    };
  }

  // Whether planning the same table again would now give requests less to do.
  [[nodiscard]] bool outdated(const routing::Plan& plan) const {
    return control_.now() >= plan.lighter_at && shared_.settled_generation != 0;
  }

 private:
  routing::Loop& control_;
  routing::Shared& shared_;
  std::size_t undrained_workers_ = 0;
};

}  // namespace sluice::pipeline
