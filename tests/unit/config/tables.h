// Short ways to write route tables in tests, and to see why one is refused.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>
#include <string>

#include "config/load.h"

namespace sluice::config {

// The parts are YAML in flow style. Pool `main` is on line 2, the listener on line 11 and its route on
// line 12.
struct Sketch {
  std::string pool = "protocol: redis, data: cache, servers: ['a:1', 'b:1']";
  std::string listener = "listen: '127.0.0.1:6380'";
  std::string route = "pool: main";
  std::string rest;

  [[nodiscard]] std::string text() const {
    return fmt::format(R"(pools:
  main: {{{}}}
  spare: {{protocol: redis, data: cache, servers: ['c:1']}}
  third: {{protocol: redis, data: cache, servers: ['d:1']}}
  store: {{protocol: redis, servers: ['e:1']}}
  overlapping: {{protocol: redis, data: cache, servers: ['f:1', 'A:1']}}
  memcached: {{protocol: memcached, servers: ['g:1']}}
  cluster: {{protocol: redis, data: cache, cluster: ['h:1']}}
  sentinel: {{protocol: redis, data: cache, sentinel: {{addresses: ['i:1'], masters: [m]}}}}
listeners:
  app: {{{},
    routes: [{{{}}}]}}
{}
)",
                       pool, listener, route, rest);
  }
};

inline Table loaded(const std::string& text) {
  return load_text(text, "t.yaml", [](const char* name) -> const char* {
    static const std::map<std::string, const char*> variables{
        {"PORT", "7000"}, {"SECRET", "hunter2"}, {"EMPTY", ""}};
    return variables.contains(name) ? variables.at(name) : nullptr;
  });
}

inline Table loaded(const Sketch& sketch) { return loaded(sketch.text()); }

// What `action` throws; empty when it does not.
template <class Action>
std::string error_from(const Action& action) {
  try {
    action();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

inline std::string refusal(const std::string& text) {
  return error_from([&] { loaded(text); });
}

inline std::string refusal(const Sketch& sketch) { return refusal(sketch.text()); }

// A Redis pool of two servers with `settings` added.
inline Sketch pool_with(const std::string& settings) {
  return {.pool = "protocol: redis, servers: ['a:1', 'b:1'], " + settings};
}

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

}  // namespace sluice::config
