// What the admin port can be asked for.
#pragma once

#include <chrono>
#include <string_view>

#include "proxy/admin/document.h"
#include "routing/core/shared.h"
#include "routing/core/snapshot.h"

namespace sluice::admin {

// What stays the same from one report to the next.
struct Process {
  const routing::Shared& shared;
  std::chrono::system_clock::time_point started = std::chrono::system_clock::now();
  TimePoint steady_start = std::chrono::steady_clock::now();
};

// Prometheus's text format.
Document metrics_report(const Process& process, routing::Snapshot snapshot);
// JSON, which the page and `sluice top` read.
Document status_report(const Process& process, routing::Snapshot snapshot);
// HTML, with its style and script. The build puts it together from the files in page/.
extern const std::string_view status_page;

}  // namespace sluice::admin
