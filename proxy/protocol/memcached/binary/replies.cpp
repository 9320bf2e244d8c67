// Turns text replies into the packets that a server would have sent.
#include "proxy/protocol/memcached/binary/session.h"
#include "proxy/protocol/memcached/syntax.h"

namespace sluice::memcached {
namespace {

struct ResponsePacket {
  std::uint8_t opcode = 0;
  std::uint32_t opaque = 0;
  std::uint16_t code = 0;
  std::uint64_t token = 0;
  std::string_view extras;
  std::string_view key;
  std::string_view value;

  [[nodiscard]] PacketHeader header() const {
    PacketHeader made{.magic = response_magic, .opcode = opcode};
    made.key_size = static_cast<std::uint16_t>(key.size());
    made.extras_size = static_cast<std::uint8_t>(extras.size());
    made.status = code;
    made.body_size = static_cast<std::uint32_t>(extras.size() + key.size() + value.size());
    made.opaque = opaque;
    made.token = token;
    return made;
  }

  void write_before_value(pipeline::Output& output) const {
    output.append(bytes_of(header()));
    output.append(extras);
    output.append(key);
  }
  void write(pipeline::Output& output) const {
    write_before_value(output);
    output.append(value);
  }
  void write(pipeline::Output& output, Status failure) {
    code = failure.code;
    value = failure.text;
    write(output);
  }
};

Status status_of_error(const routing::Reply& reply) {
  const std::string_view line = first_line(reply.bytes);
  if (reply.server_failed()) return {status::temporary_failure, line};
  if (reply.bytes.view() == too_large) return status::too_large;
  if (line.starts_with("CLIENT_ERROR cannot increment")) return status::not_a_number;
  if (line.starts_with("SERVER_ERROR out of memory") || line.starts_with("SERVER_ERROR Out of memory")) {
    return status::out_of_memory;
  }
  if (line == "CLIENT_ERROR flush_all not allowed") return status::denied;
  return {status::internal_error, line};
}

Status status_of_unmet_condition(Operation operation, std::string_view reply) {
  if (reply.starts_with("EX")) return status::exists;
  if (!reply.starts_with("NS") && !reply.starts_with("NOT_STORED")) return status::not_found;
  if (operation == Operation::add) return status::exists;
  return operation == Operation::replace ? status::not_found : status::not_stored;
}

void present_retrieval(ResponsePacket& response, Opcode opcode, const pipeline::Call& call,
                       pipeline::Output& output) {
  if (opcode.returns_key) response.key = call.key;
  if (call.reply.outcome == routing::Outcome::miss) {
    if (opcode.quiet) return;
    return response.write(output, opcode.returns_key ? Status{status::not_found.code} : status::not_found);
  }
  const Item item = parse_item(call.reply.bytes);
  const boost::endian::big_uint32_buf_t flags(item.flags);
  response.extras = bytes_of(flags);
  response.token = item.token;
  if (opcode.operation != Operation::touch) response.value = item.value;
  response.write_before_value(output);
  output.append(call.reply.bytes.slice(response.value));
}

}  // namespace

void BinarySession::present(pipeline::Call& call, pipeline::Output& output) {
  const routing::Reply& reply = call.reply;
  if ((call.style & ready_made) != 0) return output.append(reply.bytes);
  ResponsePacket response{static_cast<std::uint8_t>(call.style & opcode_bits), call.opaque};
  if (!reply.succeeded()) return response.write(output, status_of_error(reply));
  if ((call.style & oversized) != 0) return response.write(output, status::too_large);

  using enum Operation;
  const Opcode opcode = meaning_of(response.opcode);
  const Operation operation = opcode.operation;
  if (operation == get || operation == get_and_touch || operation == touch) {
    return present_retrieval(response, opcode, call, output);
  }
  if (reply.outcome == routing::Outcome::miss) {
    return response.write(output, status_of_unmet_condition(operation, reply.bytes));
  }
  if (opcode.quiet) return;
  const Item item = parse_item(reply.bytes);
  const boost::endian::big_uint64_buf_t count(exact_number<std::uint64_t>(item.value).value_or(0));
  if (operation == increment || operation == decrement) response.value = bytes_of(count);
  response.token = item.token;
  response.write(output);
}

void BinarySession::answer(const Packet& packet, Status result) {
  BytesBuilder bytes(sizeof(PacketHeader) + result.text.size());
  write_packet(bytes, packet, result.code, "", result.text);
  const auto outcome = result.code == 0 ? routing::Outcome::hit : routing::Outcome::error;
  answer(packet, routing::Reply{outcome, bytes.finish()});
}

void BinarySession::answer(const Packet& packet, routing::Reply packets) {
  pipeline::Call& call = client_.begin();
  call.style = ready_made | packet.header.opcode;
  call.complete(std::move(packets));
}

void BinarySession::write_packet(BytesBuilder& packets, const Packet& request, std::uint16_t code,
                                 std::string_view key, std::string_view value) {
  const ResponsePacket response{.opcode = request.header.opcode,
                                .opaque = request.header.opaque.value(),
                                .code = code,
                                .key = key,
                                .value = value};
  packets << bytes_of(response.header()) << key << value;
}

}  // namespace sluice::memcached
