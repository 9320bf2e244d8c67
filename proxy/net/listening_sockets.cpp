#include "proxy/net/listening_sockets.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <limits>
#include <system_error>

#include "proxy/net/endpoints.h"
#include "proxy/net/socket_stream.h"

namespace sluice::net {
namespace {

constexpr mode_t default_socket_mode = 0660;

Descriptor new_socket(const Endpoint& endpoint) {
  return Descriptor(::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

ino_t socket_file_at(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

// A process that was killed leaves its socket's file behind. One that still answers is left alone.
void remove_dead_socket(const Endpoint& endpoint, const std::string& path) {
  const Descriptor probe = new_socket(endpoint);
  if (socket_file_at(path) != 0 &&
      ::connect(probe.get(), endpoint.data(), static_cast<socklen_t>(endpoint.size())) != 0 &&
      errno == ECONNREFUSED) {
    ::unlink(path.c_str());
  }
}

}  // namespace

ListeningSockets::ListeningSockets(const std::string& owner, config::Address address,
                                   std::optional<std::uint32_t> mode)
    : address_(std::move(address)) {
  const std::string failure = owner + " cannot listen on " + address_.text();
  int error = 0;
  for (const Endpoint& endpoint : endpoints_of(address_, failure)) {
    if (address_.is_unix()) remove_dead_socket(endpoint, address_.path);
    Descriptor socket = new_socket(endpoint);
    const int on = 1;
    const bool listening =
        socket && ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        ::bind(socket.get(), endpoint.data(), static_cast<socklen_t>(endpoint.size())) == 0 &&
        (!address_.is_unix() || ::chmod(address_.path.c_str(), mode.value_or(default_socket_mode)) == 0) &&
        ::listen(socket.get(), std::numeric_limits<int>::max()) == 0;
    error = errno;
    if (listening) sockets_.push_back(std::move(socket));
    // "localhost" also names ::1 on hosts that have no IPv6.
    if (!listening && error != EADDRNOTAVAIL && error != EAFNOSUPPORT) {
      sockets_.clear();
      break;
    }
  }
  if (sockets_.empty()) throw std::system_error(error, std::generic_category(), failure);
  if (address_.is_unix()) file_ = socket_file_at(address_.path);
}

ListeningSockets::~ListeningSockets() {
  if (file_ != 0 && socket_file_at(address_.path) == file_) ::unlink(address_.path.c_str());
}

void ListeningSockets::configure(const config::Listener& listener, const config::Limits& limits) const {
  if (address_.is_unix()) ::chmod(address_.path.c_str(), listener.mode.value_or(default_socket_mode));
  for (const Descriptor& socket : sockets_) tune_tcp(socket.get(), limits.dead_peer);
}

}  // namespace sluice::net
