// MGET, MSET, DEL, UNLINK, EXISTS and TOUCH, across servers.
#include <cstring>

#include "proxy/pipeline/split.h"
#include "proxy/protocol/redis/codec.h"
#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/session.h"
#include "proxy/protocol/redis/transaction.h"

namespace sluice::redis {
namespace {

using pipeline::Split;

// The bytes of the key at `position` and of the words that belong to it, as they stand in the command.
std::string_view encoded_words(Arguments words, std::size_t position, std::size_t count) {
  const auto end_of = [](std::string_view word) { return word.data() + word.size() + 2; };
  return {end_of(words[position - 1]), end_of(words[position + count - 1])};
}

[[gnu::noinline]] void build_part_alone(routing::Request& request, const Call& call, const Command& command,
                                        Arguments words, std::size_t position) {
  const std::string_view encoded = encoded_words(words, position, command.step);
  request.carries_token = call.carries_token;
  request.cacheable = command.effect == Effect::cacheable_read && !call.carries_token;
  if (command.name == "MGET") {
    request.bytes = Bytes::join({Codec::element_prefix, encoded});
    request.invites_fill = request.cacheable;
    set_form(request, Form::element);
  } else if (command.name == "MSET") {
    request.bytes = Bytes::join({"*3\r\n$3\r\nSET\r\n", encoded});
  } else {
    request.bytes = encode_command({command.name, words[position]});
    set_form(request, Form::count);
  }
}

void build_parts(Split& split, const Call& call, const Command& command, Arguments words) {
  auto& parts = split.parts();
  if (parts.size() == 1 && !parts.front().alone) {
    parts.front().request.bytes = call.bytes;
    if (parts.front().keys == 1) parts.front().request.key = call.bytes.slice(words[1]);
    return;
  }
  const std::size_t step = static_cast<unsigned char>(command.step);
  std::size_t position = 1;
  for (const Split::Key& key : split.keys()) {
    Split::Part& part = parts[key.part];
    if (part.keys == 1) part.request.key = call.bytes.slice(words[position]);
    if (part.alone) build_part_alone(part.request, call, command, words, position);
    part.cursor += encoded_words(words, position, step).size();
    position += step;
  }
  for (Split::Part& part : parts) {
    if (part.alone) continue;
    BytesBuilder head;
    const Bytes start = (head << ArrayOf{1 + part.keys * step} << Bulk{command.name}).finish();
    part.request.bytes = Bytes::uninitialized(start.size() + part.cursor);
    part.cursor = start.view().copy(part.request.bytes.writable(), start.size());
  }
  position = 1;
  for (const Split::Key& key : split.keys()) {
    Split::Part& part = parts[key.part];
    const std::string_view encoded = encoded_words(words, position, step);
    position += step;
    if (part.alone) continue;
    std::memcpy(part.request.bytes.writable() + part.cursor, encoded.data(), encoded.size());
    part.cursor += encoded.size();
  }
}

std::string_view take_value(Split::Part& part, const Split::Key& key) {
  const std::string_view reply = part.request.reply.bytes;
  const std::size_t end_of_hit = end_of_bulk(reply, part.cursor);
  const std::string_view value = end_of_hit == 0
                                     ? Reader(reply.substr(part.cursor)).value()
                                     : std::string_view(&reply[part.cursor], end_of_hit - part.cursor);
  part.cursor += value.size();
  key.count(end_of_hit != 0);
  return value;
}

routing::Reply merge_values(Split& split) {
  for (Split::Part& part : split.parts()) {
    Reader reader(part.request.reply.bytes);
    if (!part.alone && reader.enter() != part.keys) return proxy_error("a server's reply makes no sense");
    part.cursor = part.request.reply.bytes.size() - reader.rest().size();
  }
  BytesBuilder out(split.reply_bytes() + 16);
  out << ArrayOf{split.keys().size()};
  for (const Split::Key& key : split.keys()) out << take_value(split.parts()[key.part], key);
  return built_reply(out);
}

routing::Reply merge_counts(Split& split) {
  std::int64_t total = 0;
  for (const Split::Part& part : split.parts()) total += Reader(part.request.reply.bytes).integer();
  return integer_reply(total);
}

}  // namespace

Job run_split(Session& session, Call& call, const Command& command, Arguments words) {
  call.carries_token = session.transaction && session.transaction->watching();
  Split split(session.client, call, (words.size() - 1) / command.step);
  bool routed = true;
  for (std::size_t position = 1; routed && position < words.size(); position += command.step) {
    routed = split.add(words[position]);
  }
  if (routed) build_parts(split, call, command, words);
  co_await split.run();
  if (auto failure = split.failure()) {
    call.complete(*std::move(failure));
  } else if (command.name == "MGET") {
    call.complete(merge_values(split));
  } else {
    call.complete(command.name == "MSET" ? ok_reply() : merge_counts(split));
  }
}

}  // namespace sluice::redis
