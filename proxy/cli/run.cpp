#include "proxy/cli/run.h"

namespace sluice::cli {

int run(const RunOptions& /*options*/) { return 1; }

}  // namespace sluice::cli
