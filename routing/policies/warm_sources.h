// The servers, other than its owners, that may hold a key's present value: the warm pool's, and those that
// owned the key before a resize.
#pragma once

#include <vector>

#include "routing/core/router.h"

namespace sluice::routing {

class WarmSources {
 public:
  struct Source {
    Pool* pool;
    Server* server;  // null while a warm pool has no members
    [[nodiscard]] bool in_force(TimePoint now) const { return now < pool->plan().until; }
  };
  using List = Vector<Source>;

  explicit WarmSources(const Site& site);

  [[nodiscard]] bool empty() const { return routes_.empty(); }
  // Newest first, each server once.
  [[nodiscard]] List of(std::string_view key) const;

 private:
  struct RouteSources {
    std::string_view prefix;
    std::vector<Pool*> owners;
    std::vector<Pool*> sources;
  };
  void add(const Router& router, const config::Route& route);

  Pool& pool_;
  // This route's, and those of routes that reach the same servers through a pool of another name.
  std::vector<RouteSources> routes_;
};

}  // namespace sluice::routing
