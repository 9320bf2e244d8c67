// A client that speaks the text protocol, classic and meta commands alike.
//
// Server connections are shared, so a command is forwarded only in a form that draws exactly one reply.
// Whatever a server would refuse before it has read the body is refused here, in the server's words, and
// `noreply` and `q` are taken off and honoured when the reply is presented.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "proxy/pipeline/client.h"
#include "proxy/protocol/memcached/commands.h"
#include "proxy/protocol/memcached/syntax.h"

namespace sluice::memcached {

class MetaFlags;

class TextSession final : public pipeline::Session {
 public:
  explicit TextSession(pipeline::Client& client) : client_(client) {}

  bool serve_next(pipeline::Input& input) override;
  void present(pipeline::Call& call, pipeline::Output& output) override;

 private:
  // The bits of `Call::style`.
  enum Style : std::uint8_t {
    as_is = 0,
    hide_hit = 1,
    hide_miss = 2,
    hide_error = 4,
    silent = hide_hit | hide_miss | hide_error,
    add_end = 8,
    restore_opaque = 16,
    oversized = 32,  // the call deletes what a refused store would have replaced
  };

  // The command line at the front of the input.
  struct Line {
    pipeline::Input& input;
    std::string_view whole;  // with its ending
    std::string_view text;   // what a server would look at
    std::string_view verb;
    Words arguments;

    // Whether it has nothing before its verb or after its text but a proper ending, and is not too long.
    [[nodiscard]] bool tidy() const {
      return verb.data() == whole.data() && whole.substr(text.size()) == line_end &&
             whole.size() <= longest_forwarded_line;
    }
  };

  // What follows a storage command's line.
  struct Body {
    enum class Status : std::uint8_t { whole, awaited, answered };
    Status status;
    std::string_view value;
  };

  // session.cpp
  bool await_line(pipeline::Input& input);
  bool dispatch(Line& line);
  bool answer(Line& line, std::string_view literal, std::uint32_t style = as_is);
  bool answer(Line& line, routing::Reply reply, std::uint32_t style = as_is);
  Body read_body(Line& line, std::size_t size, std::string_view replaced_key, std::uint32_t style);
  void forward(Line& line, Command&& command, std::string_view key, std::uint32_t style,
               std::size_t body_size = 0);
  void present_with_opaque(const pipeline::Call& call, pipeline::Output& output, bool hidden);

  // retrieval.cpp
  bool serve_retrieval(Line& line, bool with_token, bool touches);

  // classic.cpp
  bool serve_storage(Line& line, Storage::Mode mode, bool with_token);
  bool serve_delete(Line& line);
  bool serve_touch_or_count(Line& line);
  bool serve_login(Line& line);
  bool serve_keyless(Line& line);
  bool serve_stats(Line& line);

  // meta.cpp
  bool serve_meta(Line& line);
  bool serve_meta_debug(Line& line, std::string_view key);
  bool forward_meta(Line& line, std::string_view key, const MetaFlags& flags,
                    std::optional<std::string_view> value);

  pipeline::Client& client_;
  std::size_t searched_ = 0;  // this much of the input is known to hold no line ending
  std::size_t skipping_ = 0;  // what is still to come of a refused body
  std::size_t awaited_ = 0;   // the size of a command whose line has been read and whose body has not come
  bool skipping_line_ = false;
  Vector<Bytes> opaques_;  // of the calls that have `restore_opaque`, oldest first
  std::size_t next_opaque_ = 0;
};

}  // namespace sluice::memcached
