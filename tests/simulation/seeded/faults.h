// Carries out a scenario's faults.
#pragma once

#include <vector>

#include "tests/simulation/rig/world.h"
#include "tests/simulation/seeded/scenario.h"

namespace sluice::simulation {

// Schedules each fault and its end. `tables` are the scenario's, loaded.
void schedule_faults(World& world, const Scenario& scenario, const std::vector<TablePointer>& tables);

}  // namespace sluice::simulation
