// TCP between named hosts, in memory: in order, with delays, arbitrary cuts, flow control and resets.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tests/simulation/rig/scheduler.h"

namespace sluice::simulation {

class Network;

// One direction between two hosts.
struct Path {
  bool cut = false;  // what is sent waits with its sender, who can still discard it
  Duration delay{};  // what is sent is under way for this much longer, and cannot be taken back
};

class Socket {
 public:
  Socket(Network& network, std::string host, std::string address, const Path& path)
      : network_(network), host_(std::move(host)), address_(std::move(address)), path_(path) {}

  // Takes as much as the window has room for.
  std::size_t write(std::string_view bytes);
  void finish_writing();
  // With `discard`, the peer gets a reset in place of whatever has not left this host.
  void close(bool discard = false);
  // Drops bytes from the front of `input`.
  void consume(std::size_t size);

  [[nodiscard]] const std::string& input() const { return input_; }
  [[nodiscard]] bool connected() const { return connected_; }
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] bool broken() const { return broken_; }
  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] bool writable() const { return broken_ || (connected_ && room() != 0); }
  [[nodiscard]] bool delivered() const { return outbox_.empty() && !peer_->path_.cut; }
  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] const std::string& peer_host() const { return peer_->host_; }
  [[nodiscard]] const std::string& peer_address() const { return peer_->address_; }

  // Called after any of the above may have changed, never from inside a call on this socket.
  std::function<void()> on_change;

 private:
  friend class Network;
  enum class Signal : std::uint8_t { data, open, accept, end, reset };
  struct Segment {
    Signal signal;
    TimePoint due;
    bool under_way;
    std::string bytes;
  };

  [[nodiscard]] std::size_t room() const;
  void send(Signal signal, std::string_view bytes = {});
  void deliver_due();
  void receive(const Segment& segment);
  void notify() const;

  Network& network_;
  const std::string host_;
  const std::string address_;
  const Path& path_;
  Socket* peer_ = nullptr;
  std::deque<Segment> outbox_;
  std::size_t outbox_bytes_ = 0;
  std::string input_;
  bool connected_ = false;
  bool finished_ = false;
  bool ended_ = false;
  bool broken_ = false;
  bool closed_ = false;
};

// Owns every socket for as long as it lives.
class Network {
 public:
  explicit Network(Scheduler& scheduler) : scheduler_(scheduler) {}

  // `address` is "host:port". With an empty `accept`, connections are refused.
  void listen(const std::string& address, std::function<void(Socket&)> accept) {
    listeners_[address] = std::move(accept);
  }
  Socket& connect(const std::string& from_host, const std::string& address);

  Path& path(const std::string& from_host, const std::string& to_host) {
    return paths_[{from_host, to_host}];
  }
  void partition(const std::string& host, const std::string& other);
  void heal(const std::string& host, const std::string& other);
  // Breaks the connections between two hosts. Part of what is under way still arrives.
  void reset(const std::string& host, const std::string& other);
  [[nodiscard]] std::vector<Socket*> open_sockets(std::string_view host) const;

  Duration least_latency = 50us;
  Duration most_latency = 50us;
  std::size_t cut_percent = 0;  // the chance that a write, and then its rest, arrives in two pieces
  std::size_t window = std::size_t{1} << 20;

 private:
  friend class Socket;

  Scheduler& scheduler_;
  std::map<std::string, std::function<void(Socket&)>> listeners_;
  std::map<std::pair<std::string, std::string>, Path> paths_;
  std::vector<std::unique_ptr<Socket>> sockets_;
};

}  // namespace sluice::simulation
