// One pipelined connection to a server. It connects when it has something to send.
//
// Replies are matched to requests by order alone. So when anything is in doubt (a time-out, bytes that
// make no sense) the connection is closed, and a late reply has nowhere to arrive.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "proxy/pipeline/protocol.h"
#include "proxy/pipeline/stream.h"
#include "routing/core/loop.h"
#include "routing/core/server.h"

namespace sluice::pipeline {

class Backend;
class Worker;

class Connection final : public routing::Route, routing::Deferred, routing::Timer, StreamEvents {
 public:
  // A connection with an `owner` is private: it keeps its backend alive, and resends nothing.
  Connection(Backend& backend, routing::Lane lane, std::shared_ptr<Backend> owner = nullptr,
             routing::PushListener* listener = nullptr);
  ~Connection() override;

  void send(routing::Request& request) override;
  void hang_up();
  // Fails what is under way. That is not held against the server.
  void abort(const std::string& reason);
  // Closes as soon as nothing is under way.
  void renew();
  // Aborts, and frees the connection once that is safe. For private connections.
  void abandon();

  [[nodiscard]] routing::Lane lane() const { return lane_; }
  // Whether the last try to connect found that the server lacks the lane's database.
  [[nodiscard]] bool database_missing() const { return database_missing_; }

  routing::ListHook backend_hook;

 private:
  enum class State : std::uint8_t { closed, connecting, greeting, ready };

  void run_deferred() override;
  void on_timer() override;
  void on_readable() override;
  void on_writable() override;

  void connect();
  void greet(const routing::Reply* previous);
  void write();
  bool decode();
  void finish(routing::Request& request);
  void fail(const Failure& failure);
  void close();
  void fail_requests(const std::string& reason, routing::Outcome if_unsent);
  void resend_what_is_safe(const std::string& reason);
  [[nodiscard]] TimePoint deadline() const;

  Backend& backend_;
  Worker& worker_;
  routing::Loop& loop_;
  routing::ServerCounters& counters_;
  const routing::Lane lane_;
  const std::shared_ptr<Backend> owner_;
  routing::PushListener* listener_;

  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Codec> codec_;
  Input input_;
  Output output_;
  RequestQueue unsent_;
  RequestQueue sent_;
  routing::Request greeting_;
  std::string name_;  // as the server knows this connection
  std::size_t queued_bytes_ = 0;
  std::size_t bytes_since_progress_ = 0;
  TimePoint progress_at_;
  State state_ = State::closed;
  bool answered_ = false;  // since it connected
  bool write_blocked_ = false;
  bool hanging_up_ = false;
  bool renewing_ = false;
  bool abandoned_ = false;
  bool database_missing_ = false;
};

}  // namespace sluice::pipeline
