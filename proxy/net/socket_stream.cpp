#include "proxy/net/socket_stream.h"

#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/smart_ptr/make_local_shared.hpp>
#include <system_error>

namespace sluice::net {
namespace {

using pipeline::Transfer;
// Naming the executor's type spares each wait a type-erased copy of it.
using Watched = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;

std::string system_message(int code) { return std::generic_category().message(code); }

// Gives a wait's memory to the worker's allocator; Asio's own keeps only two pieces for reuse.
template <class Work>
struct PooledHandler {
  using allocator_type = memory::Allocator<char>;
  [[nodiscard]] allocator_type get_allocator() const { return {}; }
  void operator()(boost::system::error_code /*error*/) { work(); }
  Work work;
};
template <class Work>
PooledHandler(Work) -> PooledHandler<Work>;

}  // namespace

struct SocketStream::Socket {
  using Pointer = boost::local_shared_ptr<Socket>;

  explicit Socket(EventLoop& its_loop) : loop(its_loop), watched(its_loop.context().get_executor()) {}

  static void await(const Pointer& self, Watched::wait_type what, bool Socket::* waiting,
                    void (pipeline::StreamEvents::*fire)()) {
    if (std::exchange((*self).*waiting, true)) return;
    self->watched.async_wait(what, PooledHandler{[self, waiting, fire] {
                               (*self).*waiting = false;
                               if (self->events == nullptr) return;
                               self->loop.read_clock();
                               (self->events->*fire)();
                             }});
  }

  static void report_connected(const Pointer& self) {
    self->connecting = false;
    self->loop.post([self] {
      if (self->events != nullptr) self->events->on_writable();
    });
  }

  static void connect_next(const Pointer& self, std::vector<Endpoint> endpoints, Duration dead_peer,
                           int error) {
    boost::system::error_code unwatchable;
    self->watched.close(unwatchable);
    if (endpoints.empty()) {
      self->set_failure(routing::Fault::connect, "cannot be reached: " + system_message(error));
      return report_connected(self);
    }
    const Endpoint endpoint = endpoints.front();
    endpoints.erase(endpoints.begin());
    Descriptor socket(::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket || (::connect(socket.get(), endpoint.data(), static_cast<socklen_t>(endpoint.size())) != 0 &&
                    errno != EINPROGRESS)) {
      return connect_next(self, std::move(endpoints), dead_peer, errno);
    }
    tune_tcp(socket.get(), dead_peer);
    self->watched.assign(socket.release());
    self->watched.async_wait(
        Watched::wait_write, [self, rest = std::move(endpoints), dead_peer](auto) mutable {
          if (self->events == nullptr) return;
          int outcome = 0;
          socklen_t size = sizeof outcome;
          ::getsockopt(self->watched.native_handle(), SOL_SOCKET, SO_ERROR, &outcome, &size);
          outcome == 0 ? report_connected(self) : connect_next(self, std::move(rest), dead_peer, outcome);
        });
  }

  void set_failure(routing::Fault fault, std::string reason) {
    failure = std::make_unique<pipeline::Failure>(pipeline::Failure{fault, std::move(reason)});
  }

  Transfer result_of(ssize_t moved) {
    if (moved > 0) return {Transfer::Status::moved, static_cast<std::size_t>(moved)};
    if (moved == 0) return {Transfer::Status::ended};
    if (errno == EAGAIN) return {Transfer::Status::would_block};
    set_failure(routing::Fault::closed, "broke the connection: " + system_message(errno));
    return {Transfer::Status::failed};
  }

  EventLoop& loop;
  Watched watched;
  pipeline::StreamEvents* events = nullptr;
  std::unique_ptr<pipeline::Failure> failure;
  bool connecting = false;
  bool awaiting_read = false;
  bool awaiting_write = false;
};

SocketStream::SocketStream(EventLoop& loop, Descriptor socket)
    : socket_(boost::make_local_shared<Socket>(loop)) {
  if (socket) socket_->watched.assign(socket.release());
}

SocketStream::~SocketStream() {
  socket_->events = nullptr;
  boost::system::error_code ignored;
  socket_->watched.close(ignored);
}

void SocketStream::connect(std::vector<Endpoint> endpoints, Duration dead_peer) {
  socket_->connecting = true;
  Socket::connect_next(socket_, std::move(endpoints), dead_peer, EHOSTUNREACH);
}

bool SocketStream::connecting() const { return socket_->connecting; }

void SocketStream::acknowledge_now() {
  const int on = 1;
  ::setsockopt(socket_->watched.native_handle(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

void SocketStream::fail(routing::Fault fault, std::string reason) {
  socket_->set_failure(fault, std::move(reason));
  Socket::report_connected(socket_);
}

void SocketStream::deliver_to(pipeline::StreamEvents& events) { socket_->events = &events; }

Transfer SocketStream::read(std::span<char> room) {
  return socket_->result_of(::recv(socket_->watched.native_handle(), room.data(), room.size(), 0));
}

Transfer SocketStream::write(std::span<const std::string_view> pieces) {
  const int socket = socket_->watched.native_handle();
  if (pieces.size() == 1)
    return socket_->result_of(::send(socket, pieces[0].data(), pieces[0].size(), MSG_NOSIGNAL));
  std::array<iovec, most_pieces> vectors;
  std::ranges::transform(pieces, vectors.begin(),
                         [](auto piece) { return iovec{const_cast<char*>(piece.data()), piece.size()}; });
  const msghdr message{.msg_iov = vectors.data(), .msg_iovlen = pieces.size()};
  return socket_->result_of(::sendmsg(socket, &message, MSG_NOSIGNAL));
}

void SocketStream::await_readable() {
  Socket::await(socket_, Watched::wait_read, &Socket::awaiting_read, &pipeline::StreamEvents::on_readable);
}

void SocketStream::await_writable() {
  Socket::await(socket_, Watched::wait_write, &Socket::awaiting_write, &pipeline::StreamEvents::on_writable);
}

void SocketStream::finish_writing() { ::shutdown(socket_->watched.native_handle(), SHUT_WR); }

void SocketStream::discard_unsent() {
  const linger reset{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket_->watched.native_handle(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
}

bool SocketStream::delivered() const {
  int unacknowledged = 0;
  return ::ioctl(socket_->watched.native_handle(), TIOCOUTQ, &unacknowledged) == 0 && unacknowledged == 0;
}

const pipeline::Failure* SocketStream::failure() const { return socket_->failure.get(); }

std::string SocketStream::peer() const {
  asio::ip::tcp::endpoint endpoint;
  auto size = static_cast<socklen_t>(endpoint.capacity());
  const bool known = ::getpeername(socket_->watched.native_handle(), endpoint.data(), &size) == 0;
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
