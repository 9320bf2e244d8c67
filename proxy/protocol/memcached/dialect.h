// What policies need of Memcached, spelt in the text protocol whatever the client speaks.
#pragma once

#include "routing/core/dialect.h"

namespace sluice::memcached {

const routing::Dialect& dialect();

}  // namespace sluice::memcached
