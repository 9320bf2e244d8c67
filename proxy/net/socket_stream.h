// A Stream over a non-blocking TCP or Unix socket. The poller says when it is ready; the transfers are
// direct, so an idle connection needs no buffer.
#pragma once

#include <memory>
#include <vector>

#include "proxy/net/endpoints.h"
#include "proxy/net/event_loop.h"
#include "proxy/pipeline/stream.h"
#include "routing/core/descriptor.h"
#include "routing/core/memory.h"

namespace sluice::net {

class SocketStream : public pipeline::Stream, public memory::Pooled, Poller::Socket, routing::Deferred {
 public:
  // With no socket, it waits for `connect` or `fail`.
  explicit SocketStream(EventLoop& loop, Descriptor socket = Descriptor());

  // Tries each endpoint in turn, then fires `on_writable`.
  void connect(std::vector<Endpoint> endpoints, Duration dead_peer);
  void fail(routing::Fault fault, std::string reason);
  [[nodiscard]] bool connecting() const { return attempt_ != nullptr; }
  // Sends the ACK that the kernel is keeping back to go with a reply.
  void acknowledge_now();

  void deliver_to(pipeline::StreamEvents& events) override;
  pipeline::Transfer read(std::span<char> room) override;
  pipeline::Transfer write(std::span<const std::string_view> pieces) override;
  void await_readable() override;
  void await_writable() override;
  void finish_writing() override;
  void discard_unsent() override;
  [[nodiscard]] bool delivered() const override;
  [[nodiscard]] const pipeline::Failure* failure() const override;
  [[nodiscard]] std::string peer() const override;

 private:
  struct Attempt {
    std::vector<Endpoint> untried;
    Duration dead_peer;
  };

  void on_ready(Poller::Event event) override;
  void run_deferred() override { events_->on_writable(); }
  void connect_next(int last_error);
  void set_failure(routing::Fault fault, std::string reason);
  pipeline::Transfer result_of(ssize_t moved);

  EventLoop& loop_;
  pipeline::StreamEvents* events_ = nullptr;
  std::unique_ptr<Attempt> attempt_;
  std::unique_ptr<pipeline::Failure> failure_;
};

// Sends at once, and ends a connection whose peer has been unreachable for about `dead_peer`. Accepted
// sockets inherit this from their listener.
void tune_tcp(int socket, Duration dead_peer);

}  // namespace sluice::net
