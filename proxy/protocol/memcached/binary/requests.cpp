// Turns a binary client's packets into text commands.
#include <algorithm>
#include <limits>

#include "proxy/protocol/memcached/binary/session.h"
#include "proxy/protocol/memcached/calls.h"
#include "proxy/protocol/memcached/keys.h"
#include "proxy/protocol/memcached/syntax.h"

namespace sluice::memcached {
namespace {

// The most key and value that a server takes unless it is told otherwise, near enough.
constexpr std::size_t default_item_room = std::size_t{1024} * 1024 - 64;

// A packet's expiry time is unsigned, and a text command's is not.
std::int32_t text_expiry(boost::endian::big_uint32_buf_t expiry) {
  return static_cast<std::int32_t>(
      std::min<std::uint32_t>(expiry.value(), std::numeric_limits<std::int32_t>::max()));
}

std::int32_t expiry_in(std::string_view extras) {
  return extras.empty() ? 0 : text_expiry(read_layout<boost::endian::big_uint32_buf_t>(extras));
}

std::optional<std::uint64_t> token_in(const PacketHeader& header) {
  return header.token.value() == 0 ? std::nullopt : std::optional(header.token.value());
}

bool precedes_login(Operation operation) {
  using enum Operation;
  return operation == version || operation == list_mechanisms || operation == authenticate;
}

}  // namespace

bool BinarySession::serve_next(pipeline::Input& input) {
  if (skipping_ != 0 && !discard(input, skipping_)) return false;
  if (input.size() < sizeof(PacketHeader)) return false;
  const auto header = read_layout<PacketHeader>(input.view());
  if (header.magic != request_magic) {
    client_.close_when_answered();
    return false;
  }

  Packet packet{header, meaning_of(header.opcode)};
  const Operation operation = packet.opcode.operation;
  const std::size_t key_size = header.key_size.value();
  const std::size_t before_value = header.extras_size + key_size;
  if (before_value > header.body_size.value()) return hang_up(packet, status::unknown_command);
  if (!client_.authenticated() && !precedes_login(operation)) return hang_up(packet, status::denied);
  if (key_size > longest_key) return hang_up(packet, status::invalid);

  const std::string_view body = input.view().substr(sizeof header);
  if (body.size() < before_value) return false;
  packet.extras = body.substr(0, header.extras_size);
  packet.key = body.substr(header.extras_size, key_size);
  packet.value_size = header.body_size.value() - before_value;
  if (!well_formed(packet)) return hang_up(packet, status::invalid);

  const std::size_t total = sizeof header + header.body_size.value();
  if (operation == Operation::unknown) {
    answer(packet, status::unknown_command);
  } else if (packet.value_size == 0 || total <= client_.request_limit()) {
    if (input.size() < total) {
      input.expect(total);
      return false;
    }
    packet.value = body.substr(before_value, packet.value_size);
    serve(packet);
  } else if (operation == Operation::set) {
    forward(packet, spell_removal(packet.key), oversized);
  } else {
    answer(packet, status::too_large);
  }
  skipping_ = total;
  discard(input, skipping_);
  return true;
}

bool BinarySession::well_formed(const Packet& packet) {
  const std::size_t extras = packet.extras.size();
  const bool keyed = !packet.key.empty();
  const bool valueless = packet.value_size == 0;
  switch (packet.opcode.operation) {
    using enum Operation;
    case get:
    case remove: return extras == 0 && keyed && valueless;
    case get_and_touch:
    case touch: return extras == 4 && keyed;
    case set:
    case add:
    case replace: return extras == sizeof(StorageExtras) && keyed;
    case append:
    case prepend:
    case authenticate: return extras == 0 && keyed;
    case increment:
    case decrement: return extras == sizeof(CounterExtras) && keyed && valueless;
    case flush: return (extras == 0 || extras == 4) && !keyed && valueless;
    case stat: return extras == 0;
    case unknown: return true;
    default: return extras == 0 && !keyed && valueless;
  }
}

bool BinarySession::hang_up(const Packet& packet, Status why) {
  answer(packet, why);
  client_.close_when_answered();
  return false;
}

void BinarySession::serve(const Packet& packet) {
  switch (packet.opcode.operation) {
    using enum Operation;
    case get: return forward(packet, Retrieval{true}.spell(packet.key));
    // `touch` returns no flags or token, and `mg` would take a stale item's lease from its rightful reader.
    case touch:
    case get_and_touch: return forward(packet, Retrieval{true, expiry_in(packet.extras)}.spell(packet.key));
    case set: return serve_storage(packet, Storage::Mode::set);
    case add: return serve_storage(packet, Storage::Mode::add);
    case replace: return serve_storage(packet, Storage::Mode::replace);
    case append: return serve_storage(packet, Storage::Mode::append);
    case prepend: return serve_storage(packet, Storage::Mode::prepend);
    case remove: return forward(packet, spell_removal(packet.key, token_in(packet.header)));
    case increment:
    case decrement: return serve_counter(packet);
    case flush: {
      pipeline::Call& call = client_.begin();
      call.style = packet.header.opcode;
      call.opaque = packet.header.opaque.value();
      flush_all(client_, call, expiry_in(packet.extras));
      return;
    }
    case quit:
      if (!packet.opcode.quiet) answer(packet, Status{});
      return client_.close_when_answered();
    case version: return answer(packet, Status{0, advertised_version});
    case stat: return serve_stat(packet);
    case list_mechanisms:
    case authenticate: return serve_login(packet);
    default: return answer(packet, Status{});
  }
}

void BinarySession::serve_storage(const Packet& packet, Storage::Mode mode) {
  Storage storage{.mode = mode, .token = token_in(packet.header)};
  if (!storage.extends()) {
    const auto extras = read_layout<StorageExtras>(packet.extras);
    storage.flags = extras.flags.value();
    storage.expiry = text_expiry(extras.expiry);
  }
  // Only `ms` returns a token, but in every mode it deletes the old value when the new one is too large.
  const bool may_wrongly_delete =
      mode != Storage::Mode::set && packet.key.size() + packet.value.size() > default_item_room;
  storage.returns_token = !packet.opcode.quiet && !may_wrongly_delete;
  forward(packet, storage.spell(packet.key, packet.value));
}

void BinarySession::serve_counter(const Packet& packet) {
  const auto extras = read_layout<CounterExtras>(packet.extras);
  const WireKey name(packet.key);
  BytesBuilder line(name.word().size() + 96);
  line << "ma " << name.word() << name.flag() << " v c D" << extras.delta.value();
  if (packet.opcode.operation == Operation::decrement) line << " MD";
  if (extras.expiry.value() != std::numeric_limits<std::uint32_t>::max()) {
    line << " N" << text_expiry(extras.expiry) << " J" << extras.initial.value();
  }
  if (const auto token = token_in(packet.header)) line << " C" << *token;
  line << line_end;
  forward(packet,
          {.bytes = line.finish(), .form = Form::meta, .kind = routing::Kind::update, .carries_token = true});
}

void BinarySession::serve_stat(const Packet& packet) {
  const auto figures = statistics(client_, Words(packet.key).next());
  if (!figures) return answer(packet, status::not_found);
  BytesBuilder packets;
  for (const auto& [name, value] : *figures) write_packet(packets, packet, 0, name, value);
  write_packet(packets, packet, 0, "", "");
  answer(packet, routing::Reply{routing::Outcome::hit, packets.finish()});
}

void BinarySession::serve_login(const Packet& packet) {
  if (!client_.routes().settings().auth) return answer(packet, status::unknown_command);
  if (packet.opcode.operation == Operation::list_mechanisms) return answer(packet, Status{0, "PLAIN"});
  // PLAIN is three fields with a zero byte between them: whom to act for, the user and the password.
  const std::string_view fields = packet.value;
  const std::size_t user = fields.find('\0') + 1;
  const std::size_t password = fields.find('\0', user) + 1;
  const bool accepted =
      packet.key == "PLAIN" && password != 0 &&
      client_.authenticate(fields.substr(user, password - 1 - user), fields.substr(password));
  answer(packet, accepted ? Status{0, "Authenticated"} : status::denied);
}

void BinarySession::forward(const Packet& packet, Command&& command, std::uint32_t style) {
  Bytes key = keep_key(command.bytes, packet.key);
  route_command(client_, std::move(command), std::move(key), style | packet.header.opcode,
                packet.header.opaque.value());
}

}  // namespace sluice::memcached
