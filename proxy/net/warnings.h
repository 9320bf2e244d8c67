// What an operator should hear of, though it stops nothing.
#pragma once

#include "routing/core/plan.h"

namespace sluice::net {

void warn_of_unkept_state(const config::Table& table);
void warn_of_moved_keys(const routing::Plan& before, const routing::Plan& after);
void warn_of_fixed_settings(const config::Table& started, const config::Table& next);
// As the proxy stops.
void warn_of_unreplayed_journals(const config::Table& started);

}  // namespace sluice::net
