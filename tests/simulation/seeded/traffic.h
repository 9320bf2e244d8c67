// The clients of a run. Most fight over a few keys, and their exchanges go into the history.
#pragma once

#include <deque>
#include <vector>

#include "tests/simulation/rig/world.h"
#include "tests/simulation/seeded/history.h"
#include "tests/simulation/seeded/scenario.h"

namespace sluice::simulation {

class Traffic {
 public:
  Traffic(World& world, const Scenario& scenario, History& history);

  // Gives the warm pool, or else the owners, a value for most keys.
  void prefill();
  // Sets most clients going for a few rounds.
  void burst();
  // Has some client send something about once per `pause`.
  void trickle(Duration pause, TimePoint until);
  // Has every proxy read and then write every key on every listener.
  void sweep();
  // Asks for far more than the memory limit, and reads none of it.
  void hoard();
  void close_all();
  // What the origin has for a key now.
  routing::Fetched load(const std::string& key);

  // Every request must be answered. Only one that ends in [from, until] may fail, and only a crash or its own
  // client may end a connection.
  void check_answers(TimePoint from, TimePoint until) const;
  [[nodiscard]] bool idle() const { return unanswered_ == 0; }
  [[nodiscard]] Duration longest_wait() const { return longest_wait_; }

 private:
  struct Actor {
    Source source;
    ScriptedClient* client = nullptr;
    bool left = false;
  };
  struct Sent {
    const Exchange* exchange;
    const Actor* actor;
  };

  Actor& connect(std::size_t proxy, std::size_t listener, int database);
  void play(std::size_t seat, std::size_t rounds);
  Command draw_command();
  Exchange& send(Actor& actor, Command command, std::function<void()> then = nullptr);
  void write_directly(ModelServer& server, const std::string& key);
  const Exchange& note_write(const std::string& key);
  std::string next_word() { return 'w' + std::to_string(++words_) + ','; }

  World& world_;
  Random& random_;
  const Scenario& scenario_;
  History& history_;
  const bool redis_;
  const bool two_databases_;
  std::deque<Actor> actors_;  // one per connection
  std::vector<Actor*> seats_;
  std::vector<Sent> sent_;
  std::deque<Exchange> direct_writes_;
  ScriptedClient* hoarder_ = nullptr;
  std::size_t words_ = 0;
  std::size_t unanswered_ = 0;
  Duration longest_wait_{};
};

}  // namespace sluice::simulation
