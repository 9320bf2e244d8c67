// Accepts clients for every listener, and deals them out to the workers in turn. It runs on the first
// worker's thread, so that a proxy with one worker never wakes another thread for a client.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "proxy/net/listening_addresses.h"
#include "proxy/net/worker_thread.h"

namespace sluice::net {

class Acceptor {
 public:
  Acceptor(std::span<const std::unique_ptr<WorkerThread>> workers, routing::Shared& shared,
           std::size_t descriptor_limit);
  ~Acceptor();

  // Every worker must have been sent `plan` first.
  void follow(std::shared_ptr<const routing::Plan> plan, const Listening& listening);

 private:
  struct Door;

  void await(const std::shared_ptr<Door>& door);
  bool accept_waiting(const Door& door);
  void admit(const routing::ListenerPlan& listener, Descriptor socket);
  void refuse(const routing::ListenerPlan& listener, const Descriptor& socket, routing::Eviction reason);

  std::span<const std::unique_ptr<WorkerThread>> workers_;
  WorkerThread& host_;
  routing::Shared& shared_;
  const std::size_t descriptor_limit_;
  std::size_t descriptors_for_clients_ = 0;
  std::size_t next_worker_ = 0;
  std::shared_ptr<const routing::Plan> plan_;
  std::map<int, std::shared_ptr<Door>> doors_;
  // Given up for a moment when there are no others, so that a client can be told why it is refused.
  Descriptor spare_;
};

}  // namespace sluice::net
