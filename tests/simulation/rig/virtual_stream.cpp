#include "tests/simulation/rig/virtual_stream.h"

namespace sluice::simulation {
namespace {

class VirtualStream final : public pipeline::Stream {
 public:
  using Status = pipeline::Transfer::Status;

  VirtualStream(routing::Loop& loop, Socket& socket) : loop_(loop), socket_(socket) {
    socket.on_change = [this] { report(); };
  }
  ~VirtualStream() override { socket_.close(discard_); }

  void deliver_to(pipeline::StreamEvents& events) override { events_ = &events; }

  pipeline::Transfer read(std::span<char> room) override {
    const std::size_t size = socket_.input().copy(room.data(), room.size());
    socket_.consume(size);
    if (size != 0) return {Status::moved, size};
    if (socket_.ended()) return {Status::ended};
    return {socket_.broken() ? Status::failed : Status::would_block};
  }

  pipeline::Transfer write(std::span<const std::string_view> pieces) override {
    if (socket_.broken()) return {Status::failed};
    std::string bytes;
    for (const auto piece : pieces) bytes += piece;
    const std::size_t size = socket_.write(bytes);
    return {size == 0 ? Status::would_block : Status::moved, size};
  }

  void await_readable() override { await(read_); }
  void await_writable() override { await(write_); }
  void finish_writing() override { socket_.finish_writing(); }
  void discard_unsent() override { discard_ = true; }
  [[nodiscard]] bool delivered() const override { return socket_.delivered(); }
  [[nodiscard]] std::string peer() const override { return socket_.peer_address(); }

  [[nodiscard]] const pipeline::Failure* failure() const override {
    static const pipeline::Failure refused{routing::Fault::connect, "cannot be reached: Connection refused"};
    static const pipeline::Failure reset{routing::Fault::closed, "broke the connection: Connection reset"};
    if (!socket_.broken()) return nullptr;
    return socket_.connected() ? &reset : &refused;
  }

 private:
  enum class Wait : std::uint8_t { none, waiting, posted };

  void await(Wait& wait) {
    if (wait == Wait::none) wait = Wait::waiting;
    report();
  }

  void report() {
    const bool readable = !socket_.input().empty() || socket_.ended() || socket_.broken();
    if (readable) fire(read_, &pipeline::StreamEvents::on_readable);
    if (socket_.writable()) fire(write_, &pipeline::StreamEvents::on_writable);
  }

  void fire(Wait& wait, void (pipeline::StreamEvents::*event)()) {
    if (wait != Wait::waiting) return;
    wait = Wait::posted;
    // The socket outlives this stream, and is closed when the stream goes.
    loop_.post([this, &socket = socket_, &wait, event] {
      if (socket.closed()) return;
      wait = Wait::none;
      (events_->*event)();
    });
  }

  routing::Loop& loop_;
  Socket& socket_;
  pipeline::StreamEvents* events_ = nullptr;
  Wait read_ = Wait::none;
  Wait write_ = Wait::none;
  bool discard_ = false;
};

}  // namespace

std::unique_ptr<pipeline::Stream> make_stream(routing::Loop& loop, Socket& socket) {
  return std::make_unique<VirtualStream>(loop, socket);
}

}  // namespace sluice::simulation
