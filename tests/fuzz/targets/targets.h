// One function for each parser. Each aborts when `input` breaks one of that parser's invariants.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace sluice::fuzz {

void redis_requests(std::string_view input);
void redis_replies(std::string_view input);
// Text, meta and binary.
void memcached_requests(std::string_view input);
void memcached_replies(std::string_view input);
void journal(std::string_view input);
void route_table(std::string_view input);

inline void require(bool holds, const char* invariant) {
  if (holds) return;
  std::fprintf(stderr, "broken invariant: %s\n", invariant);
  std::abort();
}

}  // namespace sluice::fuzz
