#include "proxy/net/endpoints.h"

#include <algorithm>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <system_error>

namespace sluice::net {

namespace asio = boost::asio;

std::vector<Endpoint> endpoints_of(const config::Address& address, const std::string& failure) {
  if (address.is_unix()) return {asio::local::stream_protocol::endpoint(address.path)};
  asio::io_context context;
  boost::system::error_code error;
  const auto found = asio::ip::tcp::resolver(context).resolve(
      address.host, std::to_string(address.port), asio::ip::resolver_base::numeric_service, error);
  if (error) throw std::system_error(error, failure);
  std::vector<Endpoint> endpoints;
  for (const auto& entry : found) {
    const Endpoint endpoint(entry.endpoint());
    if (std::ranges::find(endpoints, endpoint) == endpoints.end()) endpoints.push_back(endpoint);
  }
  return endpoints;
}

}  // namespace sluice::net
