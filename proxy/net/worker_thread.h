// A worker with its thread, its loop and its way to the network.
#pragma once

#include <thread>

#include "proxy/net/event_loop.h"
#include "proxy/pipeline/worker.h"
#include "routing/core/descriptor.h"

namespace sluice::net {

class WorkerThread final : pipeline::Network {
 public:
  WorkerThread(routing::Shared& shared, std::size_t index, pipeline::Protocols protocols);
  // Closes the worker's connections and joins the thread.
  ~WorkerThread() override;

  EventLoop& loop() { return loop_; }
  // On the worker's own thread only, as is `adopt`.
  pipeline::Worker& worker() { return *worker_; }
  void adopt(const config::Listener& listener, Descriptor socket);

 private:
  std::unique_ptr<pipeline::Stream> connect(const config::Address& address,
                                            const std::optional<config::Tls>& tls,
                                            pipeline::StreamEvents& events) override;

  EventLoop loop_;
  std::unique_ptr<pipeline::Worker> worker_;
  std::thread thread_;
};

}  // namespace sluice::net
