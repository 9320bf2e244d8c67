#include "proxy/net/acceptor.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "routing/core/log.h"

namespace sluice::net {
namespace {

using routing::Eviction;

constexpr int accepts_per_turn = 32;
constexpr Duration pause_after_accept_error = 50ms;

Descriptor open_spare() { return Descriptor(::open("/dev/null", O_RDONLY | O_CLOEXEC)); }

Descriptor accept_from(int listening) {
  return Descriptor(::accept4(listening, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

}  // namespace

struct Acceptor::Door {
  Door(asio::io_context& context, std::shared_ptr<const ListeningSockets> its_owner, int its_socket)
      : owner(std::move(its_owner)), socket(its_socket), watched(context, its_socket), pause(context) {}

  void shut() {
    listener = nullptr;
    watched.release();
    pause.cancel();
    owner.reset();
  }

  std::shared_ptr<const ListeningSockets> owner;
  const int socket;
  asio::posix::stream_descriptor watched;
  asio::steady_timer pause;
  const routing::ListenerPlan* listener = nullptr;
};

Acceptor::Acceptor(std::span<const std::unique_ptr<WorkerThread>> workers, routing::Shared& shared,
                   std::size_t descriptor_limit)
    : workers_(workers),
      host_(*workers.front()),
      shared_(shared),
      descriptor_limit_(descriptor_limit),
      spare_(open_spare()) {}

Acceptor::~Acceptor() {
  for (const auto& [socket, door] : doors_) door->shut();
}

void Acceptor::follow(std::shared_ptr<const routing::Plan> plan, const Listening& listening) {
  plan_ = std::move(plan);
  // Clients must not take the descriptors that are needed to reach the servers.
  std::size_t needed = 32;
  for (const auto& [name, pool] : plan_->pools) needed += 2 * (workers_.size() + 1) * pool.states.size();
  descriptors_for_clients_ =
      descriptor_limit_ - std::min(needed + 5 * workers_.size(), descriptor_limit_ / 4 * 3);

  auto previous = std::exchange(doors_, {});
  for (const routing::ListenerPlan& listener : plan_->listeners) {
    const auto& owner = listening.at(listener.settings->listen.text());
    for (const Descriptor& socket : owner->sockets()) {
      auto door = std::exchange(previous[socket.get()], nullptr);
      if (!door) await(door = std::make_shared<Door>(host_.loop().context(), owner, socket.get()));
      door->listener = &listener;
      doors_[socket.get()] = std::move(door);
    }
  }
  for (const auto& [socket, door] : previous) {
    if (door) door->shut();
  }
}

void Acceptor::await(const std::shared_ptr<Door>& door) {
  door->watched.async_wait(asio::posix::descriptor_base::wait_read, [this, door](auto) {
    if (door->listener == nullptr) return;
    host_.loop().read_clock();
    if (accept_waiting(*door)) return await(door);
    door->pause.expires_after(pause_after_accept_error);
    door->pause.async_wait([this, door](auto) {
      if (door->listener != nullptr) await(door);
    });
  });
}

// False when accepting fails in a way that would only repeat.
bool Acceptor::accept_waiting(const Door& door) {
  for (int count = 0; count < accepts_per_turn; ++count) {
    if (Descriptor socket = accept_from(door.socket)) {
      admit(*door.listener, std::move(socket));
    } else if (errno == EMFILE || errno == ENFILE) {
      spare_ = Descriptor();
      if (const Descriptor refused = accept_from(door.socket))
        refuse(*door.listener, refused, Eviction::no_descriptors);
      spare_ = open_spare();
      return static_cast<bool>(spare_);
    } else if (errno != ECONNABORTED) {
      return errno == EAGAIN;
    }
  }
  return true;
}

void Acceptor::admit(const routing::ListenerPlan& listener, Descriptor socket) {
  if (shared_.clients >= plan_->table->limits.clients)
    return refuse(listener, socket, Eviction::too_many_clients);
  if (shared_.clients >= descriptors_for_clients_) return refuse(listener, socket, Eviction::no_descriptors);
  ++shared_.clients;
  WorkerThread& worker = *workers_[next_worker_++ % workers_.size()];
  if (&worker == &host_) return worker.adopt(*listener.settings, std::move(socket));
  worker.loop().post([&worker, plan = plan_, settings = listener.settings, number = socket.release()] {
    worker.adopt(*settings, Descriptor(number));
  });
}

void Acceptor::refuse(const routing::ListenerPlan& listener, const Descriptor& socket, Eviction reason) {
  const std::string_view message =
      reason == Eviction::too_many_clients
          ? "max number of clients reached; see limits.clients"
          : "max number of clients reached; raise the limit on open file descriptors";
  pipeline::Worker& worker = host_.worker();
  (*listener.counters)[worker.index].evictions.at(static_cast<std::size_t>(reason)).add();
  if (worker.may_warn()) log::warn("listener {} refused a client: {}", listener.settings->name, message);
  if (listener.settings->tls) return;  // it could not read the reason
  const routing::Reply reply = worker.dialect(listener.settings->protocol).refusal(message);
  ::send(socket.get(), reply.bytes.data(), reply.bytes.size(), MSG_NOSIGNAL);
}

}  // namespace sluice::net
