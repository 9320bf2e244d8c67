// `sluice run`: serves a route table until told to stop.
#pragma once

#include <string>

namespace sluice::cli {

struct RunOptions {
  std::string file;
  bool json_logs = false;
  std::string log_level = "info";
};

// Returns the exit status.
int run(const RunOptions& options);

}  // namespace sluice::cli
