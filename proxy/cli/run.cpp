#include "proxy/cli/run.h"

#include <csignal>
#include <iostream>
#include <optional>

#include "config/load.h"
#include "proxy/admin/admin_server.h"
#include "proxy/net/service.h"
#include "routing/core/log.h"

namespace sluice::cli {

int run(const RunOptions& options) {
  log::start(options.json_logs, options.log_level);
  // A closed log pipe, or a journal past the limit on file size, is an error to handle and not an end.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    net::Service service(options.file);
    std::optional<admin::AdminServer> admin;
    if (const auto address = service.snapshot().plan->table->admin.listen) {
      admin.emplace(*address, service.shared(), [&service] { return service.snapshot(); });
    }
    service.run();
    return 0;
  } catch (const config::Error& error) {
    std::cerr << error.what() << '\n';
  } catch (const std::exception& error) {
    log::error("{}", error.what());
  }
  return 1;
}

}  // namespace sluice::cli
