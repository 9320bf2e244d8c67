// One client connection: reads requests, keeps their replies in order, and holds the client to its budget.
#pragma once

#include <coroutine>
#include <cstdint>
#include <memory>
#include <string>

#include "proxy/pipeline/input.h"
#include "proxy/pipeline/output.h"
#include "proxy/pipeline/protocol.h"
#include "proxy/pipeline/stream.h"
#include "routing/core/loop.h"
#include "routing/core/router.h"

namespace sluice::pipeline {

class Worker;

// A client's request and its place in the order of replies. It ends with `complete`, and the client
// frees it. Use Ask to send it somewhere and get it back first.
struct Call : routing::Request, memory::Pooled {
  // The session's own notes on how to present the reply.
  std::uint32_t style = 0;
  std::uint32_t opaque = 0;

  routing::RouteCounters* counters = nullptr;  // of the route that it counts toward, if any
  bool counts_hit = false;                     // its outcome is one key's hit or miss

 private:
  friend class Client;
  bool finished_ = false;
  Call* later_ = nullptr;
  std::size_t charged_ = 0;
  TimePoint started_;
};

class Client final : public memory::Pooled,
                     routing::Receiver,
                     routing::Deferred,
                     routing::Timer,
                     StreamEvents {
 public:
  Client(Worker& worker, routing::ListenerRoutes& routes, std::unique_ptr<Stream> stream);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // --- For the session ---

  // Takes the next place in the order.
  Call& begin(Bytes request = {}) {
    auto* call = new Call;
    call->bytes = std::move(request);
    call->receiver = this;
    call->caller = &caller_;
    call->started_ = loop_.now();
    caller_.held_bytes += call->charged_ = call->bytes.size() + sizeof(Call);
    (first_ == nullptr ? first_ : last_->later_) = call;
    last_ = call;
    ++calls_;
    ++unfinished_;
    return *call;
  }

  // Sends a single-key call down its key's route.
  void route(Call& call) {
    routing::Entrance* entrance = routes_->match(call.key);
    if (entrance == nullptr) return call.complete(routes_->no_route(call.key));
    call.counters = &entrance->counters();
    call.counts_hit = !call.writes();
    entrance->send(call);
  }

  struct Barrier : std::suspend_always {
    Client* client;
    [[nodiscard]] bool await_ready() const { return client->unfinished_ == 1; }
    void await_suspend(std::coroutine_handle<> waiter) const { client->barrier_waiter_ = waiter; }
  };
  // Serves nothing more until `call`, the newest, is finished.
  void serve_nothing_during(Call& call) { barrier_ = &call; }
  // Does that, and waits until all earlier calls are finished.
  Barrier barrier(Call& call) {
    serve_nothing_during(call);
    return {{}, this};
  }

  // Brackets a wait of unknown length inside a barrier. In between, `routes()` must not be used, so a
  // reload need not wait; afterwards it is the newest table's, and false means that the client is gone.
  void begin_long_wait();
  bool end_long_wait();

  // Sends something unasked, after the replies that are due but ahead of a long wait.
  void push(Bytes message);
  // Serves no more requests, and closes once the replies that are due have been written.
  void close_when_answered();
  void close();

  // Until then the client gets little room and little time. True from the start on a listener with no auth.
  [[nodiscard]] bool authenticated() const { return authenticated_; }
  // Checks credentials in constant time, and counts a failure. With no user in the table and no
  // `default_user`, any name will do.
  bool authenticate(std::string_view user, std::string_view password, std::string_view default_user = "");
  void forget_authentication();

  // The error to give instead, when there is no room for the `bytes` that merging servers' replies takes.
  [[nodiscard]] std::optional<routing::Reply> refuse_merge(std::size_t bytes) const;
  [[nodiscard]] std::size_t request_limit() const;
  // Usable while serving a request, and until its call is finished.
  [[nodiscard]] routing::ListenerRoutes& routes() const { return *routes_; }
  [[nodiscard]] const routing::Dialect& dialect() const { return protocol_.dialect(); }
  [[nodiscard]] Worker& worker() const { return worker_; }
  [[nodiscard]] routing::Loop& loop() const { return loop_; }
  [[nodiscard]] routing::Caller& caller() { return caller_; }
  [[nodiscard]] std::uint64_t id() const { return caller_.id; }
  [[nodiscard]] bool input_ended() const { return input_ended_; }
  [[nodiscard]] std::string peer() const { return stream_ ? stream_->peer() : ""; }
  [[nodiscard]] TimePoint connected_at() const { return connected_at_; }
  [[nodiscard]] Session& session() const { return *session_; }

  // --- For the worker ---

  [[nodiscard]] std::size_t held_bytes() const {
    if (caller_.gone) return 0;
    return caller_.held_bytes + caller_.kept_bytes + input_.footprint() + output_.size() +
           stream_->held_bytes();
  }
  void evict(routing::Eviction reason);
  // Closes the client if it holds too much, or has kept the proxy waiting for too long.
  void check_limits();
  void on_new_table();

  routing::ListHook worker_hook;

 private:
  void receive(routing::Request& request) override;
  void run_deferred() override;
  void on_timer() override;
  void on_readable() override;
  void on_writable() override;

  void on_read_failed();
  void serve();
  bool follow_table();
  void use_routes(routing::ListenerRoutes& routes);
  [[nodiscard]] bool may_serve(std::size_t window) const;
  [[nodiscard]] bool over_budget() const;
  [[nodiscard]] bool wants_input() const;
  void count(const Call& call);
  [[nodiscard]] bool barrier_is_due() const { return barrier_waiter_ && unfinished_ == 1; }
  void present_finished();
  [[nodiscard]] bool rest_of_batch_is_coming() const;
  void write();

  Worker& worker_;
  routing::Loop& loop_;
  const Protocol& protocol_;
  routing::ListenerRoutes* routes_ = nullptr;  // valid while `hold_` is
  routing::Router::Hold hold_;
  std::uint64_t generation_ = 0;
  std::shared_ptr<const config::Listener> settings_;
  std::shared_ptr<routing::ListenerCounters> counters_;
  std::unique_ptr<Stream> stream_;
  Input input_;
  Output output_;
  routing::Caller caller_;

  Call* first_ = nullptr;
  Call* last_ = nullptr;
  Call* barrier_ = nullptr;
  std::coroutine_handle<> barrier_waiter_;
  std::size_t calls_ = 0;
  std::size_t unfinished_ = 0;
  std::size_t expected_reply_size_;
  TimePoint connected_at_;
  TimePoint last_written_at_;
  TimePoint batch_read_at_;  // of the oldest reply in the output

  bool authenticated_ = false;
  bool starved_ = true;  // the input holds no whole request
  bool input_ended_ = false;
  bool closing_ = false;
  bool write_blocked_ = false;
  bool waiting_long_ = false;
  std::unique_ptr<Session> session_;
};

}  // namespace sluice::pipeline
