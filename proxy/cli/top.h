// `sluice top`: a live view of a running proxy, read from its admin port.
#pragma once

#include <string>

namespace sluice::cli {

struct TopOptions {
  std::string address = "127.0.0.1:9150";
  std::string interval = "1s";
  bool once = false;  // also when the output is not a terminal
};

// Throws when the proxy cannot be read at the start.
void top(const TopOptions& options);

}  // namespace sluice::cli
