#include "routing/core/gate.h"

#include <utility>

namespace sluice::routing {

struct Ticket final : Receiver, memory::Pooled {
  Ticket(Gate::Line& its_line, Request& its_request)
      : line(its_line),
        request(its_request),
        receiver(std::exchange(its_request.receiver, this)),
        caller(its_request.caller),
        key_hash(its_request.key_hash),
        earlier(its_line.last),
        writes(its_request.writes()) {
    request.ticket = this;
    (earlier == nullptr ? line.first : earlier->later) = this;
    line.last = this;
    line.writes += writes ? 1 : 0;
  }

  [[nodiscard]] bool same_key(const Ticket& other) const {
    return key_hash == other.key_hash && caller == other.caller;
  }
  [[nodiscard]] bool waiting() const { return route != nullptr || waiter; }

  // A request that has not started yields only to held ones; one that wants its turn yields to all.
  [[nodiscard]] bool blocked(bool by_any) const {
    if (!writes && (by_any ? line.writes : line.held_writes) == 0) return false;
    for (const Ticket* other = earlier; other != nullptr; other = other->earlier) {
      if (same_key(*other) && (writes || other->writes) && (by_any || other->held)) return true;
    }
    return false;
  }

  void set_held(bool now_held) {
    if (std::exchange(held, now_held) == now_held) return;
    const auto change = static_cast<std::uint32_t>(now_held ? 1 : -1);
    line.held += change;
    if (writes) line.held_writes += change;
  }

  void receive(Request& /*request*/) override;
  void proceed();

  Gate::Line& line;
  Request& request;
  Receiver* receiver;
  const Caller* caller;
  std::uint64_t key_hash;
  Ticket* earlier;
  Ticket* later = nullptr;
  Route* route = nullptr;          // while it waits to start
  std::coroutine_handle<> waiter;  // while it waits for its turn
  bool writes;
  bool held = false;
};

// Requests that proceed may finish at once and come back here. They are then left to the outer call, so
// that a long line is worked off in a loop and not on the stack.
void Gate::release_waiting(Line& line) {
  thread_local Vector<Gate::Line*>* pending = nullptr;
  if (pending != nullptr) return pending->push_back(&line);
  Vector<Gate::Line*> lines{&line};
  pending = &lines;
  while (!lines.empty()) {
    Ticket* ticket = lines.back()->waiting == 0 ? nullptr : lines.back()->first;
    while (ticket != nullptr && (!ticket->waiting() || ticket->blocked(ticket->route == nullptr))) {
      ticket = ticket->later;
    }
    if (ticket == nullptr) {
      lines.pop_back();
    } else {
      ticket->proceed();
    }
  }
  pending = nullptr;
}

void Ticket::proceed() {
  --line.waiting;
  if (route == nullptr) return std::exchange(waiter, nullptr).resume();
  set_held(false);
  std::exchange(route, nullptr)->send(request);
}

void Ticket::receive(Request& /*request*/) {
  (earlier == nullptr ? line.first : earlier->later) = later;
  (later == nullptr ? line.last : later->earlier) = earlier;
  set_held(false);
  line.writes -= writes ? 1 : 0;
  Gate::Line& left = line;
  Request& finished = request;
  finished.receiver = receiver;
  finished.ticket = nullptr;
  delete this;
  finished.complete();
  if (left.waiting != 0) Gate::release_waiting(left);
}

void Gate::enter(Request& request, Route& route) {
  Line& line = lines_[(request.key_hash + request.caller->id) % lines_.size()];
  auto* ticket = new Ticket(line, request);
  if (line.held == 0 || !ticket->blocked(false)) return route.send(request);
  ticket->set_held(true);
  ticket->route = &route;
  ++line.waiting;
}

void Gate::hold(const Request& request) {
  if (request.ticket != nullptr) request.ticket->set_held(true);
}

Gate::Pause::Pause(const Request& request) : ticket_(is_held(request) ? nullptr : request.ticket) {
  hold(request);
}

Gate::Line* Gate::Pause::lift() const {
  if (ticket_ == nullptr) return nullptr;
  ticket_->set_held(false);
  return &ticket_->line;
}

bool Gate::is_held(const Request& request) { return request.ticket != nullptr && request.ticket->held; }

bool Gate::follows_write(const Request& read) { return read.ticket != nullptr && read.ticket->blocked(true); }

bool Gate::Turn::await_ready() const { return ticket == nullptr || !ticket->blocked(true); }

void Gate::Turn::await_suspend(std::coroutine_handle<> waiter) const {
  ticket->waiter = waiter;
  ++ticket->line.waiting;
}

}  // namespace sluice::routing
