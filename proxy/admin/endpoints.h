// Which path of the admin port gives what.
#pragma once

#include <string>
#include <string_view>

#include "proxy/admin/reports.h"

namespace sluice::admin {

struct Answer {
  unsigned status;
  const char* content_type;
  Document body;
};

Answer plain_answer(unsigned status, std::string text);
// `target` may have a query, which is ignored.
Answer answer_for(std::string_view target, const Process& process, routing::Snapshot snapshot);

}  // namespace sluice::admin
