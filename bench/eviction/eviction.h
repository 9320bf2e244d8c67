// Compares ways to choose what the near cache keeps, by replaying made-up traces.
#pragma once

namespace sluice::bench {

// Prints a Markdown table. The traces are seeded, so every run prints the same.
void compare_evictions();

}  // namespace sluice::bench
