// One request's way through a Primary. Nearly always it goes to the node and comes back; the rest of this
// keeps a client's requests to one key in order when it does not.
//
// Requests follow each other freely down the node's connection, since a node that turns one away does the
// same with the next. Those that have bounced are then pursued one at a time, and new ones wait for them.
// So do requests behind a command with several keys, or behind a replica's read, which may bounce alone.
#pragma once

#include <cstdint>

#include "routing/core/loop.h"
#include "routing/core/server.h"
#include "routing/core/task.h"

namespace sluice::redis {

class Primary;

class Trip final : public memory::Pooled, routing::Receiver, routing::Deferred {
  routing::ListHook hook_;

 public:
  // The trips under way whose client and slot hash alike, oldest first.
  struct Line {
    routing::List<Trip, &Trip::hook_> trips;
    std::uint32_t writes = 0;
    std::uint32_t holding = 0;
  };

  static void start(Primary& primary, Line& line, routing::Request& request);

 private:
  enum class Stage : std::uint8_t { queued, sent, bounced, elsewhere };

  Trip(Primary& primary, Line& line, routing::Request& request);

  void receive(routing::Request& request) override;
  void run_deferred() override;

  void depart();
  void send_to_node();
  Job read_replica(routing::Server& replica);
  Job pursue();
  void finish();

  [[nodiscard]] bool conflicts_with(const Trip& other) const;
  [[nodiscard]] bool is_behind(bool only_holders) const;
  [[nodiscard]] bool is_followed() const;
  void set_holding(bool holding);
  void wake_others();

  Primary& primary_;
  Line& line_;
  routing::Request& request_;
  routing::Receiver* sender_;
  TimePoint started_;
  Stage stage_ = Stage::queued;
  bool holding_ = false;    // later requests to its keys must wait
  bool overtaken_ = false;  // a later one may have run since this one bounced
};

}  // namespace sluice::redis
