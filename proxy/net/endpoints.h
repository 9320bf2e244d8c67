// An address as the endpoints that it stands for, where blocking on a look-up does no harm.
#pragma once

#include <boost/asio/generic/stream_protocol.hpp>
#include <string>
#include <vector>

#include "config/table.h"

namespace sluice::net {

using Endpoint = boost::asio::generic::stream_protocol::endpoint;

// At least one, and none twice. Throws std::system_error, led by `failure`, when the name does not resolve.
std::vector<Endpoint> endpoints_of(const config::Address& address, const std::string& failure);

}  // namespace sluice::net
