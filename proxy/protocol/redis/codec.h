// The proxy's side of one connection to a Redis server.
#pragma once

#include "proxy/pipeline/protocol.h"
#include "proxy/protocol/redis/reply_framer.h"
#include "proxy/protocol/redis/script_markers.h"

namespace sluice::redis {

class Codec final : public pipeline::Codec {
 public:
  // An `element` request is these bytes followed by its key as a bulk string.
  static constexpr std::string_view element_prefix = "*2\r\n$4\r\nMGET\r\n";

  // In the error for a request whose database or RESP version the server lacks.
  static constexpr std::string_view lane_refusal = "refused the connection's set-up: ";

  explicit Codec(pipeline::ConnectionSettings settings) : settings_(std::move(settings)) {}

  pipeline::Greeting greet(const routing::Reply* previous) override;
  void encode(pipeline::RequestQueue& unsent, pipeline::RequestQueue& sent,
              pipeline::Output& output) override;
  Decoded decode(pipeline::Input& input, routing::Request* oldest, Bytes& push) override;
  void skip_reply() override { skipping_ = true; }

 private:
  enum class Stage : std::uint8_t {
    between,
    reply,
    dropped_replies,
    marker,
    push,
    merged_error,
    out_of_step
  };
  enum class Step : std::uint8_t {
    log_in,
    check_login,
    switch_protocol,
    select,
    read_only,
    track,
    identify,
    echo
  };

  pipeline::Greeting ask_greeting();
  pipeline::Greeting judge_greeting(std::string_view replies);
  Decoded begin_frame(pipeline::Input& input, routing::Request* oldest);
  Decoded end_reply(pipeline::Input& input, const routing::Request& oldest);
  Decoded take_marker(pipeline::Input& input, const routing::Request& oldest);
  void mark(pipeline::Output& output);
  [[nodiscard]] bool is_marked(const routing::Request& request) const;
  void warn_of_set_up(std::string_view reply, bool own_command);
  Decoded next_change(Bytes& push);
  Decoded classify_push(Bytes frame, routing::Request* oldest, Bytes& push);

  pipeline::ConnectionSettings settings_;
  Vector<Step> steps_;
  ReplyFramer framer_;
  Stage stage_ = Stage::between;
  ScriptMarkers markers_;
  bool may_echo_ = false;
  bool warned_ = false;
  bool skipping_ = false;
  std::uint32_t elements_left_ = 0;  // of the merged MGET being answered
  routing::Reply merged_error_;
  Bytes changed_keys_;  // the rest of an invalidation message
};

}  // namespace sluice::redis
