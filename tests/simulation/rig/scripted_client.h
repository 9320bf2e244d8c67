// One client connection, in either protocol.
#pragma once

#include <deque>
#include <string>

#include "tests/simulation/rig/command.h"
#include "tests/simulation/rig/network.h"

namespace sluice::simulation {

class ScriptedClient {
 public:
  ScriptedClient(Scheduler& scheduler, Socket& socket, const Spelling& spelling);
  ScriptedClient(const ScriptedClient&) = delete;
  ScriptedClient& operator=(const ScriptedClient&) = delete;

  // Lets no time pass, so commands sent one after another form a pipeline. The exchange lives as long as
  // the client.
  Exchange& send(Command command);
  // Lets time pass until the answer has come, a minute at most, and gives its `text`.
  std::string await(const Exchange& exchange);
  std::string call(Command command) { return await(send(std::move(command))); }

  // While it is off, replies pile up as they do for a slow client.
  void set_reading(bool reading);
  void close();
  [[nodiscard]] bool closed() const { return socket_.closed(); }
  [[nodiscard]] std::size_t unanswered() const { return exchanges_.size() - answered_; }

 private:
  void transfer();
  void finish_oldest();

  Scheduler& scheduler_;
  Socket& socket_;
  const Spelling& spelling_;
  std::deque<Exchange> exchanges_;
  std::size_t answered_ = 0;
  std::string input_;
  std::string output_;
  bool reading_ = true;
};

}  // namespace sluice::simulation
