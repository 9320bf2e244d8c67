// What a plan must carry over from the one before, so that changing tables loses no write.
#pragma once

#include "routing/core/plan.h"

namespace sluice::routing {

// Fills in `pool.earlier`.
void keep_earlier_placements(PoolPlan& pool, const PoolPlan& before, TimePoint now);

// Fills in each route's `handover`, and `plan.lighter_at`.
void plan_handovers(Plan& plan, const Plan* previous, TimePoint now);

// Whether a miss on this route may be found on another server.
bool has_warm_sources(const config::Route& route, const Plan& plan);

}  // namespace sluice::routing
