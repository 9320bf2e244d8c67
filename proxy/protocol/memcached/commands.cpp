#include "proxy/protocol/memcached/commands.h"

#include <array>

#include "proxy/protocol/memcached/keys.h"
#include "proxy/protocol/memcached/syntax.h"

namespace sluice::memcached {
namespace {

// In the order of Storage::Mode.
constexpr std::array<std::string_view, 5> storage_verbs{"set", "add", "replace", "append", "prepend"};
constexpr std::array<std::string_view, 5> storage_mode_flags{"", " ME", " MR", " MA", " MP"};

// Enough for a command's verb, numbers and flags.
constexpr std::size_t usual_framing = 64;

}  // namespace

void Retrieval::write_opening(BytesBuilder& line) const {
  line << (expiry ? "gat" : "get") << (with_token ? "s" : "");
  if (expiry) line << ' ' << *expiry;
}

Command Retrieval::spell(std::string_view key) const {
  const WireKey name(key);
  if (name.plain() && !expiry) {
    return of_one_key(Bytes::join({with_token ? "gets " : "get ", name.word(), line_end}));
  }
  BytesBuilder line(name.word().size() + usual_framing);
  if (name.plain()) {
    write_opening(line);
    line << ' ' << name.word() << line_end;
    return of_one_key(line.finish());
  }
  line << "mg " << name.word() << " b v f" << (with_token ? " c" : "");
  if (expiry) line << " T" << *expiry;
  line << line_end;
  Command command = of_one_key(line.finish());
  command.form = Form::meta;
  return command;
}

Command Storage::spell(std::string_view key, std::string_view value) const {
  const WireKey name(key);
  const auto mode_index = static_cast<std::size_t>(mode);
  const bool compares_and_swaps = token && !extends();
  const bool classic = name.plain() && !returns_token && (compares_and_swaps || !token);
  BytesBuilder bytes(name.word().size() + value.size() + usual_framing);
  if (classic) {
    bytes << (token ? "cas" : storage_verbs[mode_index]) << ' ' << name.word() << ' ' << flags << ' '
          << expiry << ' ' << value.size();
    if (token) bytes << ' ' << *token;
  } else {
    bytes << "ms " << name.word() << ' ' << value.size() << name.flag() << (returns_token ? " c" : "");
    if (flags != 0) bytes << " F" << flags;
    if (expiry != 0) bytes << " T" << expiry;
    if (token) bytes << " C" << *token;
    if (!compares_and_swaps) bytes << storage_mode_flags[mode_index];
  }
  bytes << line_end << value << line_end;
  return described(bytes.finish(), classic ? Form::line : Form::meta);
}

std::optional<Storage::Mode> storage_mode(std::string_view verb) {
  const auto* found = std::ranges::find(storage_verbs, verb);
  if (found == storage_verbs.end()) return std::nullopt;
  return static_cast<Storage::Mode>(found - storage_verbs.begin());
}

Command spell_removal(std::string_view key, std::optional<std::uint64_t> token) {
  const WireKey name(key);
  if (name.plain() && !token) {
    // Recent servers take a last word `noreply` for the option even when it is the key.
    const std::string_view delay = key == "noreply" ? " 0" : "";
    return {Bytes::join({"delete ", name.word(), delay, line_end}), Form::line, routing::Kind::remove};
  }
  BytesBuilder line(name.word().size() + usual_framing);
  line << "md " << name.word() << name.flag();
  if (token) line << " C" << *token;
  line << line_end;
  return {.bytes = line.finish(),
          .form = Form::meta,
          .kind = token ? routing::Kind::update : routing::Kind::remove,
          .carries_token = token.has_value()};
}

}  // namespace sluice::memcached
