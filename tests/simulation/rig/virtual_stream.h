// A worker's way onto the in-memory network.
#pragma once

#include <memory>
#include <string>

#include "proxy/pipeline/stream.h"
#include "routing/core/loop.h"
#include "tests/simulation/rig/network.h"

namespace sluice::simulation {

std::unique_ptr<pipeline::Stream> make_stream(routing::Loop& loop, Socket& socket);

}  // namespace sluice::simulation
