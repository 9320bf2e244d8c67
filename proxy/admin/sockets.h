// What the admin port's server and client share of Asio.
#pragma once

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <vector>

#include "config/table.h"

namespace sluice::admin {

namespace asio = boost::asio;
using Stream = asio::generic::stream_protocol;
using boost::system::error_code;

// At least one. Blocks while it looks a name up, and throws std::system_error if that fails.
inline std::vector<Stream::endpoint> endpoints_of(asio::io_context& context, const config::Address& address) {
  if (address.is_unix()) return {asio::local::stream_protocol::endpoint(address.path)};
  error_code error;
  const auto found = asio::ip::tcp::resolver(context).resolve(
      address.host, std::to_string(address.port), asio::ip::tcp::resolver::numeric_service, error);
  if (error) throw std::system_error(error, "cannot resolve " + address.host);
  std::vector<Stream::endpoint> endpoints;
  for (const auto& entry : found) endpoints.emplace_back(entry.endpoint());
  return endpoints;
}

}  // namespace sluice::admin
