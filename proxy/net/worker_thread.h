// A worker with its thread, its loop and its way to the network.
#pragma once

#include <thread>

#include "proxy/net/dialer.h"
#include "proxy/net/event_loop.h"
#include "proxy/net/web_client.h"
#include "proxy/pipeline/worker.h"
#include "routing/core/descriptor.h"

namespace sluice::net {

class WorkerThread final {
 public:
  WorkerThread(routing::Shared& shared, std::size_t index, pipeline::Protocols protocols, Resolver& resolver);
  // Closes the worker's connections and joins the thread.
  ~WorkerThread();

  EventLoop& loop() { return loop_; }
  // On the worker's own thread only, as are `install` and `adopt`.
  pipeline::Worker& worker() { return *worker_; }
  void install(std::shared_ptr<const routing::Plan> plan, std::shared_ptr<TlsContexts> contexts,
               std::function<void()> on_drained);
  void adopt(const config::Listener& listener, Descriptor socket);

 private:
  EventLoop loop_;
  Dialer dialer_;
  std::shared_ptr<TlsContexts> contexts_;
  std::unique_ptr<pipeline::Worker> worker_;
  std::optional<WebClient> web_;
  std::thread thread_;
};

}  // namespace sluice::net
