// MULTI, EXEC, DISCARD and WATCH. Commands are queued in the proxy and sent in one piece at EXEC, so a
// transaction needs a connection of its own only while keys are watched.
#pragma once

#include <memory>

#include "proxy/protocol/redis/session.h"
#include "proxy/protocol/redis/transaction_plan.h"

namespace sluice::redis {

class Transaction : public memory::Pooled {
 public:
  explicit Transaction(Session& session) : session_(session), client_(session.client) {}
  ~Transaction() {
    take_queued();
    take_watch();
  }

  // Whether the command is to be queued and not run.
  [[nodiscard]] bool takes(const Command& command) const;
  void queue(Call& call, const Command& command, std::size_t words);
  void control(Call& call, const Command& command);
  // A command was refused, so an open transaction must not run.
  void spoil() { spoiled_ = open_; }
  [[nodiscard]] bool watching() const { return watch_ || watch_failed_; }

 private:
  // What the proxy keeps for the client, which counts against the client's budget.
  struct Kept {
    std::size_t bytes = 0;
    std::size_t words = 0;
  };

  // False when that would be more than one request may hold.
  bool keep(Kept& kept, std::size_t bytes, std::size_t words);
  void release(Kept& kept) { client_.caller().kept_bytes -= std::exchange(kept, {}).bytes; }

  Job watch(Call& call);
  Job unwatch(Call& call, routing::Reply reply);
  Job execute(Call& call);
  Task<routing::Reply> run(TransactionPlan& plan, PrivateLink* watch);
  Vector<QueuedCommand> take_queued();
  std::shared_ptr<PrivateLink> take_watch();

  Session& session_;
  pipeline::Client& client_;
  Vector<QueuedCommand> queued_;
  Kept queued_size_;
  std::shared_ptr<PrivateLink> watch_;
  Vector<Bytes> watched_keys_;
  Kept watched_size_;
  bool open_ = false;
  bool spoiled_ = false;
  bool watch_failed_ = false;
};

}  // namespace sluice::redis
