// HTTP, as far as the origin policy needs it.
#pragma once

#include <string>
#include <string_view>

#include "config/table.h"
#include "routing/core/task.h"

namespace sluice::routing {

struct Fetched {
  static constexpr unsigned ok = 200;
  static constexpr unsigned not_found = 404;

  unsigned status = 0;  // 0 when there was no usable answer
  std::string body;     // or else why, as in "timed out"
};

// One worker's way to the origins.
class Web {
 public:
  // Ends within the origin's time-out. Both arguments must last till then.
  virtual Task<Fetched> fetch(const config::Origin& origin, std::string_view key) = 0;

 protected:
  ~Web() = default;
};

}  // namespace sluice::routing
