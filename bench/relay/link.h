// A socket that reads for as long as it is open and writes without waiting whenever it can.
#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <memory>

#include "bench/bytes.h"

namespace sluice::bench {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;

class Link : public std::enable_shared_from_this<Link> {
 public:
  explicit Link(Tcp::socket socket) : socket_(std::move(socket)) {
    socket_.set_option(Tcp::no_delay(true));
    socket_.non_blocking(true);
  }
  virtual ~Link() = default;

  // The link keeps itself alive from here until it is closed.
  void read() {
    const auto space = input_.read_space();
    socket_.async_read_some(asio::buffer(space.data(), space.size()),
                            [self = shared_from_this()](boost::system::error_code error, std::size_t size) {
                              if (error) {
                                self->on_closed();
                                return;
                              }
                              self->input_.commit_read(size);
                              self->on_input(self->input_);
                              self->read();
                            });
  }

  Buffer& output() { return output_; }

  void flush() {
    if (awaits_room_) return;
    boost::system::error_code error;
    while (!output_.empty() && !error)
      output_.consume(socket_.write_some(asio::buffer(output_.view()), error));
    if (error != asio::error::would_block) {
      output_.clear();
      return;
    }
    awaits_room_ = true;
    socket_.async_wait(Tcp::socket::wait_write, [self = shared_from_this()](boost::system::error_code) {
      self->awaits_room_ = false;
      self->flush();
    });
  }

  void close() { socket_.close(); }

 private:
  virtual void on_input(Buffer& input) = 0;
  virtual void on_closed() {}

  Tcp::socket socket_;
  Buffer input_;
  Buffer output_;
  bool awaits_room_ = false;
};

inline Tcp::socket connect_to(asio::io_context& context, std::uint16_t port) {
  Tcp::socket socket(context);
  socket.connect({asio::ip::address_v4::loopback(), port});
  return socket;
}

template <typename Handler>
void accept_forever(const std::shared_ptr<Tcp::acceptor>& acceptor, Handler handler) {
  acceptor->async_accept([acceptor, handler](boost::system::error_code error, Tcp::socket socket) {
    if (error) throw boost::system::system_error(error, "accept");
    handler(std::move(socket));
    accept_forever(acceptor, handler);
  });
}

// Gives `handler` each connection to a free loopback port, which is returned.
template <typename Handler>
std::uint16_t listen_on_loopback(asio::io_context& context, Handler handler) {
  const auto acceptor =
      std::make_shared<Tcp::acceptor>(context, Tcp::endpoint(asio::ip::address_v4::loopback(), 0));
  accept_forever(acceptor, handler);
  return acceptor->local_endpoint().port();
}

}  // namespace sluice::bench
