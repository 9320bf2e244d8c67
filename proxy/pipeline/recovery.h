// Brings a server back: probes it, ends the connections that were given up, deletes the journaled keys,
// and only then marks it up.
#pragma once

#include <memory>

#include "routing/core/task.h"

namespace sluice::pipeline {

class Backend;

// The caller has set `recovering`, and this clears it.
Job run_recovery(std::shared_ptr<Backend> backend);

}  // namespace sluice::pipeline
