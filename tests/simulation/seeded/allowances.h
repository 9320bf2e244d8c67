// Works out from a run's tables and faults how far the promises reach in it.
#pragma once

#include <vector>

#include "tests/simulation/rig/proxy.h"
#include "tests/simulation/seeded/history.h"
#include "tests/simulation/seeded/scenario.h"

namespace sluice::simulation {

// `longest_wait` is the most that any request took, and so how old a value in the proxy's hands can be.
Allowances allowances_for(const Scenario& scenario, const std::vector<TablePointer>& tables,
                          Duration longest_wait);

}  // namespace sluice::simulation
