#include "proxy/net/socket_stream.h"

#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <system_error>

namespace sluice::net {
namespace {

using pipeline::Transfer;

std::string system_message(int code) { return std::generic_category().message(code); }

}  // namespace

SocketStream::SocketStream(EventLoop& loop, Descriptor socket)
    : Socket(loop.poller(), std::move(socket)), loop_(loop) {}

void SocketStream::connect(std::vector<Endpoint> endpoints, Duration dead_peer) {
  attempt_ = std::make_unique<Attempt>(Attempt{std::move(endpoints), dead_peer});
  connect_next(EHOSTUNREACH);
}

void SocketStream::connect_next(int last_error) {
  replace(Descriptor());
  if (attempt_->untried.empty())
    return fail(routing::Fault::connect, "cannot be reached: " + system_message(last_error));
  const Endpoint endpoint = attempt_->untried.front();
  attempt_->untried.erase(attempt_->untried.begin());
  Descriptor socket(::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || (::connect(socket.get(), endpoint.data(), static_cast<socklen_t>(endpoint.size())) != 0 &&
                  errno != EINPROGRESS)) {
    return connect_next(errno);
  }
  tune_tcp(socket.get(), attempt_->dead_peer);
  replace(std::move(socket));
  await(Poller::writable);
}

void SocketStream::on_ready(Poller::Event event) {
  if (event == Poller::readable) return events_->on_readable();
  if (attempt_) {
    int error = 0;
    socklen_t size = sizeof error;
    ::getsockopt(descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) return connect_next(error);
    attempt_.reset();
  }
  events_->on_writable();
}

void SocketStream::set_failure(routing::Fault fault, std::string reason) {
  failure_ = std::make_unique<pipeline::Failure>(pipeline::Failure{fault, std::move(reason)});
}

Transfer SocketStream::result_of(ssize_t moved) {
  if (moved > 0) return {Transfer::Status::moved, static_cast<std::size_t>(moved)};
  if (moved == 0) return {Transfer::Status::ended};
  if (errno == EAGAIN) return {Transfer::Status::would_block};
  set_failure(routing::Fault::closed, "broke the connection: " + system_message(errno));
  return {Transfer::Status::failed};
}

void SocketStream::acknowledge_now() {
  const int on = 1;
  ::setsockopt(descriptor(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

void SocketStream::fail(routing::Fault fault, std::string reason) {
  set_failure(fault, std::move(reason));
  attempt_.reset();
  loop_.defer(*this);
}

void SocketStream::deliver_to(pipeline::StreamEvents& events) { events_ = &events; }

Transfer SocketStream::read(std::span<char> room) {
  return result_of(::recv(descriptor(), room.data(), room.size(), 0));
}

Transfer SocketStream::write(std::span<const std::string_view> pieces) {
  const int socket = descriptor();
  if (pieces.size() == 1) return result_of(::send(socket, pieces[0].data(), pieces[0].size(), MSG_NOSIGNAL));
  std::array<iovec, most_pieces> vectors;
  std::ranges::transform(pieces, vectors.begin(),
                         [](auto piece) { return iovec{const_cast<char*>(piece.data()), piece.size()}; });
  const msghdr message{.msg_iov = vectors.data(), .msg_iovlen = pieces.size()};
  return result_of(::sendmsg(socket, &message, MSG_NOSIGNAL));
}

void SocketStream::await_readable() { await(Poller::readable); }

void SocketStream::await_writable() { await(Poller::writable); }

void SocketStream::finish_writing() { ::shutdown(descriptor(), SHUT_WR); }

void SocketStream::discard_unsent() {
  const linger reset{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(descriptor(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
}

bool SocketStream::delivered() const {
  int unacknowledged = 0;
  return ::ioctl(descriptor(), TIOCOUTQ, &unacknowledged) == 0 && unacknowledged == 0;
}

const pipeline::Failure* SocketStream::failure() const { return failure_.get(); }

std::string SocketStream::peer() const {
  asio::ip::tcp::endpoint endpoint;
  auto size = static_cast<socklen_t>(endpoint.capacity());
  const bool known = ::getpeername(descriptor(), endpoint.data(), &size) == 0;
  if (!known || endpoint.data()->sa_family == AF_UNIX) return "local:0";
  return config::Address{endpoint.address().to_string(), endpoint.port()}.text();
}

void tune_tcp(int socket, Duration dead_peer) {
  const auto set = [socket](int level, int option, std::int64_t wide) {
    const int value = static_cast<int>(std::clamp<std::int64_t>(wide, 1, 32767));
    ::setsockopt(socket, level, option, &value, sizeof value);
  };
  constexpr int probes = 3;
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, dead_peer / 2 / 1s);
  set(IPPROTO_TCP, TCP_KEEPINTVL, dead_peer / 2 / probes / 1s);
  set(IPPROTO_TCP, TCP_KEEPCNT, probes);
}

}  // namespace sluice::net
