// Whatever a server sends, and however that is cut, the same requests get the same replies, and a reply
// that succeeds is made of the server's own bytes. The first bytes of the input choose the requests and the
// cuts.
#include <array>
#include <deque>

#include "proxy/protocol/memcached/commands.h"
#include "proxy/protocol/memcached/protocol.h"
#include "proxy/protocol/memcached/syntax.h"
#include "proxy/protocol/redis/protocol.h"
#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/script_markers.h"
#include "tests/fuzz/targets/pieces.h"
#include "tests/fuzz/targets/targets.h"

namespace sluice::fuzz {
namespace {

using Decoded = pipeline::Codec::Decoded;
using routing::Request;

constexpr std::size_t requests_per_input = 4;
constexpr std::size_t small_reply_limit = 256;

struct Event {
  Decoded decoded;
  routing::Outcome outcome;
  std::string bytes;
  bool operator==(const Event&) const = default;
};

std::vector<Event> decode_all(const pipeline::Protocol& protocol, std::string_view greeting,
                              std::deque<Request> requests, const Pieces& pieces) {
  const auto codec = protocol.make_codec({.reply_limit = small_reply_limit});
  const routing::Reply greeted{routing::Outcome::hit, Bytes::literal(greeting)};
  codec->greet(nullptr);
  require(codec->greet(&greeted).status == pipeline::Greeting::Status::ready, "the server is accepted");
  pipeline::RequestQueue unsent;
  pipeline::RequestQueue sent;
  pipeline::Output output;
  pipeline::Input input;
  for (Request& request : requests) unsent.push(request);
  std::vector<Event> events;
  for (const std::string_view piece : pieces) {
    const std::span<char> room = input.prepare();
    input.commit(piece.copy(room.data(), room.size()));
    for (Decoded decoded = Decoded::reply; decoded != Decoded::incomplete;) {
      while (!unsent.empty()) codec->encode(unsent, sent, output);
      Bytes push;
      decoded = codec->decode(input, sent.front(), push);
      if (decoded == Decoded::reply) {
        const routing::Reply& reply = sent.pop().reply;
        events.push_back({decoded, reply.outcome, std::string(reply.bytes.view())});
      } else if (decoded != Decoded::incomplete) {
        events.push_back({decoded, routing::Outcome::error, std::string(push.view())});
      }
      if (decoded == Decoded::again) unsent.push(sent.pop());
      if (decoded == Decoded::garbage) return events;
    }
    input.settle();
  }
  return events;
}

std::vector<Event> check_replies(const pipeline::Protocol& protocol, std::string_view greeting,
                                 std::span<const Request> choices, std::string_view input) {
  std::deque<Request> requests;
  const std::string_view chosen = input.substr(0, requests_per_input);
  for (const unsigned char choice : chosen) {
    requests.push_back(choices[(choice % 16) % choices.size()]);
  }
  input.remove_prefix(requests.size());
  auto events = decode_all(protocol, greeting, requests, {input});
  const auto events_of_pieces = decode_all(protocol, greeting, requests, cut(input, chosen));
  require(events == events_of_pieces, "cuts change no reply");
  for (const Event& event : events) {
    if (event.outcome > routing::Outcome::miss) continue;
    require(input.find(event.bytes) != std::string_view::npos, "a reply is the server's own bytes");
  }
  return events;
}

Request request_of(std::string_view bytes, auto form, std::uint32_t replies = 1, std::uint8_t dropped = 0) {
  return {.bytes = Bytes::literal(bytes),
          .key = Bytes::literal("k"),
          .form = static_cast<std::uint8_t>(form),
          .dropped_replies = dropped,
          .replies = replies};
}

// No fuzzer could guess the markers that follow scripts, so each @ stands for the next.
std::string with_markers(std::string_view input) {
  std::string expanded;
  std::uint32_t markers = 0;
  for (const char byte : input) {
    expanded += byte == '@' ? fmt::to_string(redis::ScriptMarkers::spell(markers++)) : std::string(1, byte);
  }
  return expanded;
}

}  // namespace

void redis_replies(std::string_view input) {
  using enum redis::Form;
  const std::array choices{request_of("GET", plain),
                           request_of("*2\r\n$4\r\nMGET\r\n$1\r\nk\r\n", element),
                           request_of("DEL", count),
                           request_of("PTTL", lifetime),
                           request_of("EXEC", plain, 3),
                           request_of("SET", plain, 1, 1),
                           request_of("SUBSCRIBE", subscription),
                           request_of("EVAL", script)};
  for (const Event& event :
       check_replies(redis::protocol(), "+PONG\r\n$0\r\n\r\n", choices, with_markers(input))) {
    for (redis::Reader reader(event.bytes); event.decoded == Decoded::reply && !reader.done();) {
      require(!reader.value().empty(), "a reply can be read to its end");
    }
  }
}

void memcached_replies(std::string_view input) {
  using enum memcached::Form;
  const std::array choices{request_of("get k\r\n", get),
                           request_of("get j\r\n", get),
                           request_of("gets k\r\n", gets),
                           request_of("delete k\r\n", line),
                           request_of("mg k v\r\n", meta),
                           request_of("mg k v q\r\nmn\r\n", fenced_meta),
                           request_of("get j k\r\nget l\r\n", values, 2),
                           memcached::protocol().dialect().ask_lifetime({.key = Bytes::literal("k")})};
  // Whether an overlong line counts as garbage depends on when its end comes.
  check_replies(memcached::protocol(), "VERSION 1.6.30\r\n", choices,
                input.substr(0, memcached::longest_line));
}

}  // namespace sluice::fuzz
