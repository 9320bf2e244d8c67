#include "routing/algorithms/slots.h"

#include <boost/crc.hpp>

#include "routing/algorithms/placement.h"

namespace sluice::routing {

std::uint32_t key_slot(std::string_view key) {
  const std::string_view hashed = hashed_part(key, "{}");
  return boost::crc<16, 0x1021, 0, 0, false, false>(hashed.data(), hashed.size()) % slot_count;
}

}  // namespace sluice::routing
