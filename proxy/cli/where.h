// `sluice where`: says which pool and server each key goes to, with no network.
#pragma once

#include <string>
#include <vector>

namespace sluice::cli {

struct WhereOptions {
  std::string file;
  std::vector<std::string> keys;  // "-" stands for the lines of standard input
  std::string listener;           // may be empty when the table has only one
};

// Returns 1 if some key has no route. Throws config::Error.
int where(const WhereOptions& options);

}  // namespace sluice::cli
