// Flattens mcrouter's trees of route handles into routes with policies.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/import/mcrouter_pools.h"

namespace sluice::config {

// The pools that a route names, its own first.
std::vector<std::string> pools_named_by(const json::object& route);

class McrouterRoutes {
 public:
  // A route with no prefix. Empty where the handle reaches no pool.
  using Flat = json::object;
  struct Prefixed {
    std::string prefix;
    std::string where;
    Flat route;
  };

  McrouterRoutes(McrouterPools& pools, Draft& draft) : pools_(pools), draft_(draft) {}

  // Takes `named_handles`, as a list or an object.
  void name_handles(const json::value& handles);
  // Throws Error.
  std::vector<Prefixed> translate(const json::value& root, const std::string& where);

 private:
  // The object that a name or a "Type|argument" stands for.
  Properties resolve(const json::value& handle, const std::string& where);
  Flat flatten(const json::value& handle, const std::string& where);
  Flat flatten(Properties handle);
  Flat flatten_child(Properties& handle, std::string_view key);
  std::vector<Flat> flatten_list(Properties& handle, std::string_view key);
  // The pool of a route that may have nothing else.
  std::string pool_only(const Flat& route, const std::string& where);

  Flat by_type(const std::string& type, Properties& handle);
  Flat pool_route(Properties& handle);
  Flat replicated(const std::vector<Flat>& children, const std::string& where);
  Flat with_gutter(Flat route, const std::vector<Flat>& spares, const std::string& where);
  Flat warmed(Properties& handle, std::string_view cold, std::string_view warm);
  Flat by_operation(Properties& handle);
  void add_shadow(Flat& route, Properties& handle);
  void add_rates(Flat& route, Properties& handle);
  void add_expiry(Flat& route, Properties& handle);

  McrouterPools& pools_;
  Draft& draft_;
  std::map<std::string, json::value> named_;
  int depth_ = 0;
  int handles_seen_ = 0;
};

}  // namespace sluice::config
