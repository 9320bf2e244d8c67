// What the pipeline needs of a protocol: a Session for each client and a Codec for each server connection.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/table.h"
#include "proxy/pipeline/input.h"
#include "proxy/pipeline/output.h"
#include "routing/core/dialect.h"
#include "routing/core/router.h"

namespace sluice::pipeline {

class Client;
struct Call;

// Turns one client's bytes into calls, and their replies into bytes.
class Session : public memory::Pooled {
 public:
  virtual ~Session() = default;

  // Takes the next request from `input` and acts on it. False when more input is needed first. A session
  // never lets more than `Client::request_limit` of one request gather: it refuses and skips the rest.
  virtual bool serve_next(Input& input) = 0;
  // Called for each finished call, in the order sent.
  virtual void present(Call& call, Output& output) = 0;
  // No more input will come. Whatever waits without a time limit must be ended now.
  virtual void on_input_ended() {}
  // A reload has replaced the table.
  virtual void on_new_table() {}
};

// Requests in the order sent, linked through `Request::next`.
class RequestQueue {
 public:
  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] routing::Request* front() const { return first_; }
  void push(routing::Request& request) {
    request.next = nullptr;
    (first_ == nullptr ? first_ : last_->next) = &request;
    last_ = &request;
  }
  routing::Request& pop() { return *std::exchange(first_, first_->next); }

 private:
  routing::Request* first_ = nullptr;
  routing::Request* last_ = nullptr;
};

struct ConnectionSettings {
  routing::Lane lane;
  std::optional<config::Auth> auth;
  bool identify = false;  // learn the name that the server knows this connection by
  bool cluster = false;
  std::size_t reply_limit = 0;
};

// One step of preparing a new connection. No request is sent until it is ready.
struct Greeting {
  enum class Status : std::uint8_t {
    ask,  // send `request` and come back with its reply
    ready,
    denied,       // the credentials are wrong
    unsupported,  // the server is well, but has no such lane
    no_database,  // likewise, because it has no such database
  };
  Status status = Status::ready;
  routing::Request request;
  std::string text;  // when ready, the connection's name if it was asked for; otherwise why not
};

// Frames one server connection's requests and replies.
class Codec {
 public:
  enum class Decoded : std::uint8_t {
    incomplete,
    reply,    // `oldest->reply` is set. Unreached means that the server is not ready to serve.
    again,    // `oldest` needs another exchange: queue it to be encoded once more
    push,     // `push` is set
    changed,  // `push` is a key that a tracked lane has read
    flushed,  // any key may have changed
    garbage,
  };

  virtual ~Codec() = default;

  // `previous` is null the first time.
  virtual Greeting greet(const routing::Reply* previous) = 0;
  // Moves at least one request from `unsent` to `sent`, and writes them.
  virtual void encode(RequestQueue& unsent, RequestQueue& sent, Output& output) = 0;
  // `oldest` is the first unanswered request, or null. Time spent is linear in the input, however it is
  // cut. A reply over the limit is skipped as it arrives, and becomes an error.
  virtual Decoded decode(Input& input, routing::Request* oldest, Bytes& push) = 0;
  // There is no memory for the reply that is arriving: treat it as over the limit.
  virtual void skip_reply() = 0;
};

class Protocol {
 public:
  virtual ~Protocol() = default;

  [[nodiscard]] virtual const routing::Dialect& dialect() const = 0;
  [[nodiscard]] virtual std::unique_ptr<Session> make_session(Client& client) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Codec> make_codec(ConnectionSettings settings) const = 0;
  // Succeeds, or is refused, only on a server that is ready to serve.
  [[nodiscard]] virtual routing::Request probe() const = 0;
  // Ends the connection of this name on the server; see Greeting::text.
  [[nodiscard]] virtual std::optional<routing::Request> fence(std::string_view connection) const = 0;
  // A protocol whose servers redirect requests puts something of its own in front of them.
  [[nodiscard]] virtual std::vector<std::shared_ptr<routing::Server>> members(
      routing::Host& host, const routing::PoolPlan& pool) const {
    return host.Host::members(pool);
  }
};

struct Protocols {
  const Protocol& redis;
  const Protocol& memcached;

  const Protocol& operator[](config::Protocol protocol) const {
    return protocol == config::Protocol::redis ? redis : memcached;
  }
};

}  // namespace sluice::pipeline
