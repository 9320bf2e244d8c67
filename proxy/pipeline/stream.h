// The network as the pipeline sees it. Nothing here blocks, and no event is delivered from inside a call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "config/table.h"
#include "routing/core/stats.h"

namespace sluice::pipeline {

struct Transfer {
  enum class Status : std::uint8_t { moved, would_block, ended, failed };
  Status status = Status::moved;
  std::size_t bytes = 0;
};

struct Failure {
  routing::Fault fault = routing::Fault::closed;
  std::string reason;
};

class StreamEvents {
 public:
  // Each fires once per `await_`, and may fire with nothing to do. The stream may be destroyed inside.
  virtual void on_readable() = 0;
  virtual void on_writable() = 0;

 protected:
  ~StreamEvents() = default;
};

// Destroying a stream closes it and cancels its events.
class Stream {
 public:
  static constexpr std::size_t most_pieces = 64;  // in one write

  virtual ~Stream() = default;

  virtual void deliver_to(StreamEvents& events) = 0;
  virtual Transfer read(std::span<char> room) = 0;
  // After `would_block`, the next write starts with the same bytes.
  virtual Transfer write(std::span<const std::string_view> pieces) = 0;
  // Asking twice is asking once.
  virtual void await_readable() = 0;
  virtual void await_writable() = 0;

  virtual void finish_writing() = 0;
  // Makes the close drop what has not been delivered, so that it cannot arrive late.
  virtual void discard_unsent() = 0;
  // Whether the peer is known to have acknowledged all that was written, which no close can then take back.
  [[nodiscard]] virtual bool delivered() const { return false; }
  // Why the connect or the last transfer failed; null while all is well.
  [[nodiscard]] virtual const Failure* failure() const = 0;
  [[nodiscard]] virtual std::string peer() const = 0;
  // Memory that it holds for transfers under way.
  [[nodiscard]] virtual std::size_t held_bytes() const { return 0; }
};

class Network {
 public:
  virtual ~Network() = default;
  // `on_writable` fires when the connection is ready or has failed.
  virtual std::unique_ptr<Stream> connect(const config::Address& address,
                                          const std::optional<config::Tls>& tls, StreamEvents& events) = 0;
};

}  // namespace sluice::pipeline
