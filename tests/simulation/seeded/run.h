// One seed's run from start to end.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/seeded/history.h"

namespace sluice::simulation {

struct Result {
  std::optional<Violation> violation;
  std::size_t operations = 0;
  // Only when traced. Tracing does not change what happens.
  std::string scenario;
  std::vector<std::string> trace;
};

Result run_seed(std::uint64_t seed, bool traced);

}  // namespace sluice::simulation
