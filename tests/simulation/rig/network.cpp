#include "tests/simulation/rig/network.h"

#include <algorithm>
#include <utility>

namespace sluice::simulation {

std::size_t Socket::room() const {
  return network_.window - std::min(network_.window, outbox_bytes_ + peer_->input_.size());
}

std::size_t Socket::write(std::string_view bytes) {
  if (closed_ || broken_ || finished_) return bytes.size();
  Random& random = network_.scheduler_.random;
  const std::size_t taken = std::min(bytes.size(), room());
  for (bytes = bytes.substr(0, taken); !bytes.empty();) {
    const std::size_t piece = random.percent(network_.cut_percent) ? 1 + random.below(bytes.size()) : taken;
    send(Signal::data, bytes.substr(0, piece));
    bytes.remove_prefix(std::min(piece, bytes.size()));
  }
  return taken;
}

void Socket::finish_writing() {
  if (!std::exchange(finished_, true) && !broken_) send(Signal::end);
}

void Socket::close(bool discard) {
  on_change = nullptr;
  if (std::exchange(closed_, true)) return;
  // As in Linux, closing with unread input resets the connection.
  if (!discard && input_.empty()) return finish_writing();
  input_.clear();
  while (!outbox_.empty() && !outbox_.back().under_way) {
    outbox_bytes_ -= outbox_.back().bytes.size();
    outbox_.pop_back();
  }
  send(Signal::reset);
}

void Socket::consume(std::size_t size) {
  if (size != 0 && peer_->room() == 0)
    network_.scheduler_.after(network_.least_latency, [this] { peer_->notify(); });
  input_.erase(0, size);
}

void Socket::send(Signal signal, std::string_view bytes) {
  Scheduler& scheduler = network_.scheduler_;
  TimePoint due =
      scheduler.now() + path_.delay + scheduler.random.between(network_.least_latency, network_.most_latency);
  if (!outbox_.empty()) due = std::max(due, outbox_.back().due + 1us);
  const bool under_way = !path_.cut && (outbox_.empty() || outbox_.back().under_way);
  outbox_.push_back({signal, due, under_way, std::string(bytes)});
  outbox_bytes_ += bytes.size();
  scheduler.at(due, [this] { deliver_due(); });
}

void Socket::deliver_due() {
  while (!outbox_.empty() && outbox_.front().due <= network_.scheduler_.now() &&
         (outbox_.front().under_way || !path_.cut)) {
    const Segment segment = std::move(outbox_.front());
    outbox_.pop_front();
    const bool was_full = room() == 0;
    outbox_bytes_ -= segment.bytes.size();
    peer_->receive(segment);
    if (was_full) notify();
  }
}

void Socket::receive(const Segment& segment) {
  if (broken_) return;
  const auto refuse = [this] {
    broken_ = closed_ = true;
    send(Signal::reset);
  };
  switch (segment.signal) {
    case Signal::open: {
      const auto accept = network_.listeners_[address_];
      if (!accept || closed_) return refuse();  // closed by a crash while this was under way
      connected_ = true;
      send(Signal::accept);
      return accept(*this);
    }
    case Signal::accept: connected_ = true; break;
    case Signal::data:
      if (closed_) return refuse();
      input_ += segment.bytes;
      break;
    case Signal::end: ended_ = true; break;
    case Signal::reset: broken_ = true; break;
  }
  notify();
}

void Socket::notify() const {
  // The callee may close the socket, which destroys the original.
  if (const auto callback = on_change) callback();
}

Socket& Network::connect(const std::string& from_host, const std::string& address) {
  const std::string to_host = address.substr(0, address.rfind(':'));
  const std::string from_address = from_host + ':' + std::to_string(10000 + sockets_.size());
  Socket& near = *sockets_.emplace_back(
      std::make_unique<Socket>(*this, from_host, from_address, path(from_host, to_host)));
  Socket& far =
      *sockets_.emplace_back(std::make_unique<Socket>(*this, to_host, address, path(to_host, from_host)));
  near.peer_ = &far;
  far.peer_ = &near;
  near.send(Socket::Signal::open);
  return near;
}

void Network::partition(const std::string& host, const std::string& other) {
  path(host, other).cut = path(other, host).cut = true;
}

void Network::heal(const std::string& host, const std::string& other) {
  path(host, other) = path(other, host) = {};
  for (const auto& socket : sockets_) {
    if (socket->outbox_.empty() || socket->path_.cut) continue;
    // Each connection sends again when its own timer says so.
    scheduler_.after(scheduler_.random.between(0ms, 20ms),
                     [sender = socket.get()] { sender->deliver_due(); });
  }
}

void Network::reset(const std::string& host, const std::string& other) {
  for (const auto& socket : sockets_) {
    const auto ends = std::minmax(socket->host(), socket->peer_host());
    if (ends != std::minmax(host, other) || socket->broken_) continue;
    auto& outbox = socket->outbox_;
    outbox.resize(scheduler_.random.below(outbox.size() + 1));
    if (!outbox.empty()) outbox.back().bytes.resize(scheduler_.random.below(outbox.back().bytes.size() + 1));
    socket->outbox_bytes_ = 0;
    for (const auto& segment : outbox) socket->outbox_bytes_ += segment.bytes.size();
    socket->send(Socket::Signal::reset);
  }
}

std::vector<Socket*> Network::open_sockets(std::string_view host) const {
  std::vector<Socket*> open;
  for (const auto& socket : sockets_) {
    if (socket->host() == host && !socket->closed()) open.push_back(socket.get());
  }
  return open;
}

}  // namespace sluice::simulation
