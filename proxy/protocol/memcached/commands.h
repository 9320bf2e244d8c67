// Spells the text commands that the proxy composes: for binary clients, for policies, and in place of a
// client's line that is not safe to forward as it came. Classic commands are used wherever they will do.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "routing/core/request.h"

namespace sluice::memcached {

// What `Request::form` holds: the shape of the reply. `Request::replies` counts the END lines that close a
// retrieval's reply, which is none for a get that was merged with a later one.
enum class Form : std::uint8_t {
  line,
  get,     // exactly "get KEY\r\n", and so fit to be merged
  gets,    // likewise
  values,  // any other retrieval
  meta,
  fenced_meta,  // keeps its `q` and has `mn` behind it
  lifetime,     // this and the rest are the steps of lifetime.h
  lifetime_check,
  lease_return,
};

inline Form form_of(const routing::Request& request) { return static_cast<Form>(request.form); }
inline void set_form(routing::Request& request, Form form) { request.form = static_cast<std::uint8_t>(form); }

// All that a request needs besides its key and its place.
struct Command {
  Bytes bytes;
  Form form = Form::line;
  routing::Kind kind = routing::Kind::read;
  bool cacheable = false;
  bool invites_fill = false;
  bool carries_token = false;

  // Leaves `request.bytes` alone.
  void describe(routing::Request& request) const {
    set_form(request, form);
    request.kind = kind;
    request.cacheable = cacheable;
    request.reply_may_be_private = form >= Form::meta;
    request.invites_fill = invites_fill;
    request.carries_token = carries_token;
  }
  void move_into(routing::Request& request) && {
    describe(request);
    request.bytes = std::move(bytes);
  }
};

// get, gets, gat or gats.
struct Retrieval {
  bool with_token = false;
  std::optional<std::int32_t> expiry;

  // Up to the space before the first key.
  void write_opening(BytesBuilder& line) const;
  [[nodiscard]] Command of_one_key(Bytes bytes) const {
    if (expiry) return {std::move(bytes), Form::values, routing::Kind::update, false, false, with_token};
    return {std::move(bytes), with_token ? Form::gets : Form::get, routing::Kind::read, !with_token, true,
            with_token};
  }
  [[nodiscard]] Command spell(std::string_view key) const;
};

struct Storage {
  enum class Mode : std::uint8_t { set, add, replace, append, prepend };

  Mode mode = Mode::set;
  std::uint32_t flags = 0;
  std::int32_t expiry = 0;
  std::optional<std::uint64_t> token;  // that the old value must have
  bool returns_token = false;

  [[nodiscard]] bool extends() const { return mode >= Mode::append; }
  [[nodiscard]] Command described(Bytes bytes, Form form) const {
    const bool overwrites = mode == Mode::set && !token;
    return {.bytes = std::move(bytes),
            .form = form,
            .kind = overwrites ? routing::Kind::store : routing::Kind::update,
            .carries_token = token || returns_token};
  }
  [[nodiscard]] Command spell(std::string_view key, std::string_view value) const;
};

// None when `verb` is not one of the modes' names.
std::optional<Storage::Mode> storage_mode(std::string_view verb);

Command spell_removal(std::string_view key, std::optional<std::uint64_t> token = std::nullopt);

}  // namespace sluice::memcached
