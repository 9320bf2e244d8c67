#include "proxy/admin/admin_client.h"

#include <fmt/format.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "proxy/net/endpoints.h"

namespace sluice::admin {

std::string fetch(const config::Address& address, const char* path) {
  namespace asio = boost::asio;
  namespace http = boost::beast::http;
  using boost::system::error_code;
  constexpr std::chrono::seconds patience{5};
  asio::io_context context;
  asio::generic::stream_protocol::socket socket(context);
  const auto request = fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", path,
                                   address.is_unix() ? "localhost" : address.text());
  boost::beast::flat_buffer input;
  http::response_parser<http::string_body> parser;
  parser.body_limit(256 * config::mebibyte);

  error_code outcome = asio::error::timed_out;
  const auto endpoints = net::endpoints_of(address, "cannot resolve " + address.host);
  asio::async_connect(socket, endpoints, [&](error_code error, const auto& /*reached*/) {
    if (!error) asio::write(socket, asio::buffer(request), error);  // too short to block
    if (error) {
      outcome = error;
    } else {
      http::async_read(socket, input, parser,
                       [&](error_code read_error, std::size_t) { outcome = read_error; });
    }
  });
  context.run_for(patience);
  if (outcome) throw std::runtime_error(outcome.message());
  if (parser.get().result() != http::status::ok) {
    throw std::runtime_error(fmt::format("HTTP status {}", parser.get().result_int()));
  }
  return parser.release().body();
}

}  // namespace sluice::admin
