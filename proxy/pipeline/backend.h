// One worker's connections to one server.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proxy/pipeline/connection.h"
#include "proxy/pipeline/draining.h"
#include "routing/core/server.h"

namespace sluice::pipeline {

class Backend final : public routing::Server, public std::enable_shared_from_this<Backend> {
 public:
  Backend(Worker& worker, config::Protocol protocol, std::shared_ptr<routing::ServerState> state);

  // Takes a new table's settings. They apply to new connections; open ones stay.
  void configure(const config::Pool& pool, std::uint64_t generation);

  void send(routing::Request& request) override;
  std::unique_ptr<routing::PrivateConnection> open_private(routing::Lane lane,
                                                           routing::PushListener* listener) override;
  void recover() override;

  // Answers a request that must not, or need not, reach the server. False for any other.
  bool answer_at_once(routing::Request& request) const;
  // The shared connection, which asks the server whatever its state.
  Connection& connection(routing::Lane lane);
  void renew_connections();
  void abort_connections();

  // --- For connections ---
  std::unique_ptr<Stream> connect(StreamEvents& events) const;
  [[nodiscard]] std::unique_ptr<Codec> make_codec(routing::Lane lane) const;
  // Takes over a connection on which journaled writes may yet land.
  void give_up(std::unique_ptr<Stream> stream, const std::string& name);
  void on_answer() const;
  void on_failure(const Failure& failure);
  // "server ADDRESS `what`", as the protocol's error.
  [[nodiscard]] routing::Reply failure(std::string_view what, routing::Outcome outcome) const;

  [[nodiscard]] Worker& worker() const { return worker_; }
  [[nodiscard]] const Protocol& protocol() const { return protocol_; }
  [[nodiscard]] bool uses_tls() const { return tls_.has_value(); }
  [[nodiscard]] Duration timeout() const { return timeout_; }
  [[nodiscard]] const config::Health& health_settings() const { return health_; }
  // Whether the newest table lists this server.
  [[nodiscard]] bool listed() const;

  routing::ListHook worker_hook;

 private:
  Worker& worker_;
  const Protocol& protocol_;
  Duration timeout_{};
  config::Health health_;
  std::optional<config::Auth> auth_;
  std::optional<config::Tls> tls_;
  bool cluster_ = false;
  std::uint64_t generation_ = 0;
  routing::List<Connection, &Connection::backend_hook> connections_;  // private ones too
  std::vector<std::unique_ptr<Connection>> shared_;
  std::list<Draining> draining_;
};

}  // namespace sluice::pipeline
