// Redis, RESP2 and RESP3, as the pipeline uses it.
#pragma once

#include "proxy/pipeline/protocol.h"

namespace sluice::redis {

const pipeline::Protocol& protocol();

}  // namespace sluice::redis
