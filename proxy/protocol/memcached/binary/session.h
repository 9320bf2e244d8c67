// A client that speaks the binary protocol. Each operation becomes the text command that does the same job,
// and its reply is turned back when it is presented, so nothing behind the session sees a packet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "proxy/pipeline/client.h"
#include "proxy/protocol/memcached/binary/packet.h"
#include "proxy/protocol/memcached/commands.h"

namespace sluice::memcached {

class BinarySession final : public pipeline::Session {
 public:
  explicit BinarySession(pipeline::Client& client) : client_(client) {}

  bool serve_next(pipeline::Input& input) override;
  void present(pipeline::Call& call, pipeline::Output& output) override;

 private:
  // `Call::style` is the opcode and these bits.
  enum Style : std::uint16_t {
    opcode_bits = 0xff,
    ready_made = 0x100,  // the reply is packets already
    oversized = 0x200,   // the call deletes what a refused set would have replaced
  };

  struct Packet {
    PacketHeader header;
    Opcode opcode;
    std::string_view extras;
    std::string_view key;
    std::string_view value;
    std::size_t value_size = 0;  // as declared
  };

  // requests.cpp
  static bool well_formed(const Packet& packet);
  bool hang_up(const Packet& packet, Status why);
  void serve(const Packet& packet);
  void serve_storage(const Packet& packet, Storage::Mode mode);
  void serve_counter(const Packet& packet);
  void serve_stat(const Packet& packet);
  void serve_login(const Packet& packet);
  void forward(const Packet& packet, Command&& command, std::uint32_t style = 0);

  // replies.cpp
  void answer(const Packet& packet, Status result);
  void answer(const Packet& packet, routing::Reply packets);
  static void write_packet(BytesBuilder& packets, const Packet& request, std::uint16_t code,
                           std::string_view key, std::string_view value);

  pipeline::Client& client_;
  std::size_t skipping_ = 0;  // what is still to come of a refused body
};

}  // namespace sluice::memcached
