#include "proxy/net/poller.h"

#include <algorithm>
#include <system_error>
#include <utility>

namespace sluice::net {
namespace {

int checked_epoll(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot watch sockets");
  return result;
}

}  // namespace

Poller::Poller(boost::asio::io_context& context)
    : set_(context.get_executor(), checked_epoll(::epoll_create1(EPOLL_CLOEXEC))) {}

void Poller::dispatch(const std::function<void()>& before_each) {
  const int count = ::epoll_wait(set_.native_handle(), room_.data(), static_cast<int>(room_.size()), 0);
  for (due_ = std::span(room_).first(std::max(count, 0)); !due_.empty(); due_ = due_.subspan(1)) {
    const epoll_event& ready = due_.front();
    auto* socket = static_cast<Socket*>(ready.data.ptr);
    if (socket == nullptr) continue;
    const std::uint32_t events =
        (ready.events & (EPOLLERR | EPOLLHUP)) != 0 ? socket->registered_ : ready.events;
    if ((events & ~socket->awaited_) != 0) socket->register_awaited();
    before_each();
    for (const Event event : {writable, readable}) {
      if (ready.data.ptr == nullptr || (events & socket->awaited_ & event) == 0) continue;
      socket->awaited_ &= ~event;
      socket->on_ready(event);
    }
  }
}

void Poller::forget(const Socket& socket) {
  for (epoll_event& ready : due_) {
    if (ready.data.ptr == &socket) ready.data.ptr = nullptr;
  }
}

void Poller::Socket::replace(Descriptor descriptor) {
  leave();
  descriptor_ = std::move(descriptor);
  register_awaited();
}

// Closing is not enough: the entry lasts while anybody holds the socket, as a reader of /proc/PID/fd does.
void Poller::Socket::leave() noexcept {
  poller_.forget(*this);
  if (std::exchange(registered_, 0) != 0)
    ::epoll_ctl(poller_.set_.native_handle(), EPOLL_CTL_DEL, descriptor(), nullptr);
}

// One that awaits nothing leaves the set, which would go on reporting its hang-up.
void Poller::Socket::register_awaited() {
  if (!descriptor_ || registered_ == awaited_) return;
  const int change = registered_ == 0 ? EPOLL_CTL_ADD : awaited_ == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
  epoll_event wanted{.events = awaited_, .data = {.ptr = this}};
  checked_epoll(::epoll_ctl(poller_.set_.native_handle(), change, descriptor(), &wanted));
  registered_ = awaited_;
}

}  // namespace sluice::net
