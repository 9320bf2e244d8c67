// Keeps one client's requests to one key in the order sent, on routes with policies.
//
// Requests that go in one step down one server connection stay in order by themselves, and pass freely.
// A policy that is about to do anything else with a request says so first:
//   - `hold`, when it sends the request on now and may act again later;
//   - `co_await turn`, when it sends it later or elsewhere;
//   - `Pause`, when it only puts it aside for a moment.
// Two reads never wait for each other.
#pragma once

#include <array>
#include <coroutine>
#include <cstdint>

#include "routing/core/request.h"

namespace sluice::routing {

class Gate {
 public:
  // Sends `request` to `route` once the held requests before it are done.
  void enter(Request& request, Route& route);

  // Later requests to the key wait until this one is done.
  static void hold(const Request& request);

  static bool is_held(const Request& request);
  // Whether this read has an unfinished write to its key before it, and so must go where that one went.
  static bool follows_write(const Request& read);

  struct Turn : std::suspend_always {
    Ticket* ticket;
    [[nodiscard]] bool await_ready() const;
    void await_suspend(std::coroutine_handle<> waiter) const;
  };
  // Holds, and waits until the earlier requests to the key are done.
  static Turn turn(const Request& request) {
    hold(request);
    return {{}, request.ticket};
  }

  // The requests under way whose client and key hash alike, oldest first.
  struct Line {
    Ticket* first = nullptr;
    Ticket* last = nullptr;
    std::uint32_t writes = 0;
    std::uint32_t held = 0;
    std::uint32_t held_writes = 0;
    std::uint32_t waiting = 0;
  };

  // A hold for a request that is put aside and then goes on as it would have.
  class Pause {
   public:
    explicit Pause(const Request& request);

    // Later requests stay behind until `go_on` returns, and for longer if that holds the request anew.
    template <class GoOn>
    void end(GoOn go_on) const {
      Line* const line = lift();
      go_on();
      if (line != nullptr && line->waiting != 0) release_waiting(*line);
    }

   private:
    [[nodiscard]] Line* lift() const;

    Ticket* ticket_;  // null when there was nothing to hold
  };

 private:
  friend struct Ticket;
  static void release_waiting(Line& line);

  std::array<Line, 256> lines_;  // few enough to stay in the cache
};

}  // namespace sluice::routing
