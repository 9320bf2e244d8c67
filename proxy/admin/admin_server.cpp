// HTTP for the admin port. Connections, their time and their input are all bounded.
#include "proxy/admin/admin_server.h"

#include <pthread.h>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <list>
#include <optional>
#include <thread>

#include "proxy/admin/endpoints.h"
#include "proxy/net/listening_sockets.h"
#include "routing/core/log.h"

namespace sluice::admin {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Stream = asio::generic::stream_protocol;
using boost::system::error_code;

constexpr std::size_t most_connections = 32;
constexpr std::uint32_t largest_request = 16 * 1024;
// Longer than the usual scrape interval, so that Prometheus keeps its connection.
constexpr auto time_for_request = 75s;
constexpr auto time_for_response = 30s;
constexpr auto pause_after_failed_accept = 100ms;

class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  using Responder = std::function<Answer(std::string_view target)>;

  Exchange(Stream::socket socket, const Responder& responder)
      : socket_(std::move(socket)), deadline_(socket_.get_executor()), responder_(responder) {}

  void read_request() {
    allow(time_for_request);
    body_ = {};
    piece_ = std::string();
    parser_.emplace().header_limit(largest_request);
    http::async_read_header(
        socket_, input_, *parser_,
        [self = shared_from_this()](error_code error, std::size_t) { self->on_request(error); });
  }

  void close() { std::ignore = socket_.close(ignored_); }
  [[nodiscard]] bool is_open() const { return socket_.is_open(); }
  [[nodiscard]] TimePoint last_progress() const { return last_progress_; }

 private:
  void allow(Duration time) {
    deadline_.expires_after(time);
    deadline_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->close();
    });
  }

  void on_request(error_code error) {
    if (error == http::error::end_of_stream || !is_open()) return;
    allow(time_for_response);
    response_ = {};
    if (error) {
      response_.keep_alive(false);
      respond(plain_answer(error == http::error::header_limit ? 431 : 400, "bad request\n"), true);
      return;
    }
    const auto& request = parser_->get();
    response_.version(request.version());
    // A body is never read, so nothing can follow one.
    response_.keep_alive(request.keep_alive() && request.version() >= 11 && parser_->is_done());
    if (request.method() == http::verb::get || request.method() == http::verb::head) {
      respond(responder_({request.target().data(), request.target().size()}),
              request.method() == http::verb::get);
    } else {
      response_.set(http::field::allow, "GET, HEAD");
      respond(plain_answer(405, "the admin port only reads\n"), true);
    }
  }

  void respond(Answer answer, bool with_body) {
    body_ = std::move(answer.body);
    piece_ = body_.take();
    response_.result(answer.status);
    response_.set(http::field::content_type, answer.content_type);
    response_.set(http::field::cache_control, "no-store");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set("Content-Security-Policy",
                  "default-src 'none'; connect-src 'self'; img-src data:; "
                  "script-src 'unsafe-inline'; style-src 'unsafe-inline'");
    if (body_.finished()) {
      response_.content_length(piece_.size());
    } else if (response_.version() >= 11) {
      response_.chunked(true);
    }
    serializer_.emplace(response_).split(!with_body);
    write_piece();
  }

  void write_piece() {
    response_.body() = {piece_.empty() ? nullptr : piece_.data(), piece_.size(), !body_.finished()};
    write_some();
  }

  void write_some() {
    last_progress_ = std::chrono::steady_clock::now();
    http::async_write_some(socket_, *serializer_, [self = shared_from_this()](error_code error, std::size_t) {
      self->on_written(error);
    });
  }

  void on_written(error_code error) {
    if (error == http::error::need_buffer) {
      piece_ = body_.take();
      write_piece();
    } else if (error) {
      close();
    } else if (!(serializer_->split() ? serializer_->is_header_done() : serializer_->is_done())) {
      write_some();
    } else if (response_.keep_alive()) {
      read_request();
    } else {
      std::ignore = socket_.shutdown(Stream::socket::shutdown_send, ignored_);
      body_ = {};
      piece_ = std::string();
      discard_input(largest_request * 16);
    }
  }

  // Closing with input unread would reset the connection, and the client might never see the answer.
  void discard_input(std::size_t allowance) {
    input_.clear();
    socket_.async_read_some(input_.prepare(largest_request),
                            [self = shared_from_this(), allowance](error_code error, std::size_t size) {
                              if (!error && size < allowance) self->discard_input(allowance - size);
                            });
  }

  Stream::socket socket_;
  asio::steady_timer deadline_;
  TimePoint last_progress_ = std::chrono::steady_clock::now();
  const Responder& responder_;
  error_code ignored_;
  boost::beast::flat_buffer input_{2 * largest_request};
  std::optional<http::request_parser<http::empty_body>> parser_;
  http::response<http::buffer_body> response_;
  std::optional<http::response_serializer<http::buffer_body>> serializer_;
  Document body_;
  std::string piece_;
};

// One of the sockets that the address stands for.
struct Door {
  Door(asio::io_context& context, const Descriptor& socket)
      : acceptor(context, Stream(AF_UNSPEC, 0), socket.get()), pause(context) {
    acceptor.non_blocking(true);
  }
  Door(const Door&) = delete;
  Door& operator=(const Door&) = delete;
  ~Door() {
    error_code ignored;
    acceptor.release(ignored);
  }

  asio::basic_socket_acceptor<Stream> acceptor;
  asio::steady_timer pause;
};

}  // namespace

class AdminServer::State {
 public:
  State(const config::Address& address, const routing::Shared& shared,
        std::function<routing::Snapshot()> snapshot)
      : process_{shared},
        responder_([this, snapshot = std::move(snapshot)](std::string_view target) {
          return answer_for(target, process_, snapshot());
        }),
        listening_("admin.listen", address) {
    for (const Descriptor& socket : listening_.sockets())
      await_connection(doors_.emplace_back(context_, socket));
    thread_ = std::thread([this] { serve(); });
  }

  ~State() {
    context_.stop();
    thread_.join();
    serving_ = false;
  }

 private:
  void serve() {
    pthread_setname_np(pthread_self(), "sluice-admin");
    while (!context_.stopped()) {
      try {
        context_.run();
      } catch (const std::exception& error) {
        log::error("an admin request failed: {}", error.what());
      }
    }
  }

  void refill_reserve() {
    if (!reserve_.is_open()) std::ignore = reserve_.open(Stream(AF_UNIX, 0), ignored_);
  }

  void await_connection(Door& door) {
    refill_reserve();
    door.acceptor.async_wait(asio::socket_base::wait_read, [this, &door](error_code) { accept(door); });
  }

  void accept(Door& door) {
    Stream::socket socket(context_);
    error_code error;
    std::ignore = door.acceptor.accept(socket, error);
    if (error == asio::error::no_descriptors && (reserve_.is_open() || !open_exchanges().empty())) {
      if (reserve_.is_open()) {
        std::ignore = reserve_.close(ignored_);
      } else {
        close_stalest();
      }
      std::ignore = door.acceptor.accept(socket, error);
    }
    if (error && error != asio::error::would_block) {
      door.pause.expires_after(pause_after_failed_accept);
      door.pause.async_wait([this, &door](error_code) { await_connection(door); });
      return;
    }
    await_connection(door);
    if (error) return;

    if (open_exchanges().size() >= most_connections) close_stalest();
    std::ignore = socket.set_option(asio::ip::tcp::no_delay(true), ignored_);
    // The reserve takes an ended connection's descriptor before a waiting client can.
    const std::shared_ptr<Exchange> exchange(new Exchange(std::move(socket), responder_),
                                             [this](Exchange* ended) {
                                               delete ended;
                                               if (serving_) refill_reserve();
                                             });
    exchanges_.push_back(exchange);
    exchange->read_request();
  }

  const std::list<std::weak_ptr<Exchange>>& open_exchanges() {
    exchanges_.remove_if([](const auto& weak) { return weak.expired() || !weak.lock()->is_open(); });
    return exchanges_;
  }

  // A newcomer is never turned away, or idle connections could make the liveness probe fail.
  void close_stalest() {
    std::ranges::min(exchanges_, {}, [](const auto& weak) { return weak.lock()->last_progress(); })
        .lock()
        ->close();
  }

  Process process_;
  Exchange::Responder responder_;
  const net::ListeningSockets listening_;
  bool serving_ = true;
  error_code ignored_;
  asio::io_context context_{1};
  std::list<Door> doors_;
  // Holds a descriptor for a probe that comes when clients have taken all the others.
  Stream::socket reserve_{context_};
  std::list<std::weak_ptr<Exchange>> exchanges_;
  std::thread thread_;
};

AdminServer::AdminServer(const config::Address& address, const routing::Shared& shared,
                         std::function<routing::Snapshot()> snapshot)
    : state_(std::make_unique<State>(address, shared, std::move(snapshot))) {}

AdminServer::~AdminServer() = default;

}  // namespace sluice::admin
