// Says when a loop's sockets are ready. Asio makes a system call for each wait on a socket, a tenth of an
// unpipelined request's cost. Here they stay in one epoll set, and Asio waits on that once a turn.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <cstdint>
#include <functional>
#include <span>

#include "routing/core/descriptor.h"

namespace sluice::net {

class Poller {
 public:
  enum Event : std::uint32_t { readable = EPOLLIN, writable = EPOLLOUT };

  class Socket {
   public:
    Socket(const Socket&) = delete;
    Socket& operator=(const Socket&) = delete;

   protected:
    Socket(Poller& poller, Descriptor descriptor) : poller_(poller), descriptor_(std::move(descriptor)) {}
    ~Socket() { leave(); }

    [[nodiscard]] int descriptor() const { return descriptor_.get(); }
    // Closes the present one. What is awaited stays so.
    void replace(Descriptor descriptor);
    void await(Event event) {
      awaited_ |= event;
      if ((registered_ & event) == 0) register_awaited();
    }
    // Once for each `await`, also on an error or a hang-up. The socket may be destroyed inside.
    virtual void on_ready(Event event) = 0;

   private:
    friend class Poller;
    void register_awaited();
    void leave() noexcept;

    Poller& poller_;
    Descriptor descriptor_;
    std::uint32_t awaited_ = 0;
    std::uint32_t registered_ = 0;  // more than is awaited, until that shows: most waits are soon renewed
  };

  explicit Poller(boost::asio::io_context& context);

  // Calls `on_ready` once, when some socket is.
  template <class Handler>
  void await_any(Handler on_ready) {
    set_.async_wait(Set::wait_read, std::move(on_ready));
  }
  // Tells the sockets that are ready, calling `before_each` first.
  void dispatch(const std::function<void()>& before_each);

 private:
  using Set = boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type>;

  void forget(const Socket& socket);

  Set set_;
  std::array<epoll_event, 256> room_{};
  std::span<epoll_event> due_;  // the one being told, and those after it
};

}  // namespace sluice::net
