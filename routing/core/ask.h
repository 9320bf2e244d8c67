// Sending requests from a coroutine and waiting for their replies.
#pragma once

#include <coroutine>
#include <cstddef>
#include <utility>

#include "routing/core/request.h"

namespace sluice::routing {

// Several requests in flight together: `send` each, then `co_await together.replies()`. At most one of
// them may be a request that was itself received; it gets its own receiver back.
class Together : public Receiver {
 public:
  Together() = default;
  Together(const Together&) = delete;
  Together& operator=(const Together&) = delete;
  virtual ~Together() = default;

  void send(Route& route, Request& request) {
    if (request.receiver != nullptr) {
      borrowed_ = &request;
      lender_ = request.receiver;
    }
    request.receiver = this;
    ++unanswered_;
    route.send(request);
  }

  struct Replies : std::suspend_always {
    Together* together;
    [[nodiscard]] bool await_ready() const { return together->unanswered_ == 0; }
    void await_suspend(std::coroutine_handle<> waiter) const { together->waiter_ = waiter; }
  };
  Replies replies() { return {{}, this}; }

 protected:
  void receive(Request& request) override {
    request.receiver = &request == borrowed_ ? lender_ : nullptr;
    if (--unanswered_ == 0 && waiter_) std::exchange(waiter_, nullptr).resume();
  }

 private:
  std::size_t unanswered_ = 0;
  Request* borrowed_ = nullptr;
  Receiver* lender_ = nullptr;
  std::coroutine_handle<> waiter_;
};

// `co_await Ask(route, request)` leaves the reply in `request.reply`, and does not complete the request.
class Ask final : public Receiver {
 public:
  Ask(Route& route, Request& request) : route_(route), request_(request) {}

  bool await_ready() {
    lender_ = std::exchange(request_.receiver, this);
    route_.send(request_);
    return answered_;
  }
  void await_suspend(std::coroutine_handle<> waiter) { waiter_ = waiter; }
  void await_resume() const {}

 private:
  void receive(Request& request) override {
    request.receiver = lender_;
    answered_ = true;
    if (waiter_) waiter_.resume();
  }

  Route& route_;
  Request& request_;
  Receiver* lender_ = nullptr;
  std::coroutine_handle<> waiter_;
  bool answered_ = false;
};

// Sends the request, and calls `then(request)` in place of completing it. It costs a third of what a
// coroutine does, so it suits the one step that all of a route's requests take.
template <class Then>
void send_then(Route& route, Request& request, Then then) {
  struct Detour final : Receiver, memory::Pooled {
    Detour(Receiver* its_lender, Then its_then) : lender(its_lender), then(its_then) {}
    void receive(Request& answered) override {
      answered.receiver = lender;
      const Then step = then;
      delete this;
      step(answered);
    }
    Receiver* lender;
    Then then;
  };
  request.receiver = new Detour(request.receiver, then);
  route.send(request);
}

}  // namespace sluice::routing
