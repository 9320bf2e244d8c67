// What the proxy knows of each Redis command: where its keys are and how it is routed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "config/table.h"

namespace sluice::redis {

using Arguments = std::span<const std::string_view>;  // the command's name comes first

enum class Routing : std::uint8_t {
  key,          // exactly one key, the first argument
  keys,         // to the one server that holds all its keys; scripts may have none
  split,        // MGET, MSET, DEL, UNLINK, EXISTS, TOUCH
  blocking,     // as `keys`, on a connection of its own whenever `blocks` says so
  transaction,  // MULTI, EXEC, DISCARD, WATCH, UNWATCH
  subscribe,    // (P|S)SUBSCRIBE and (P|S)UNSUBSCRIBE
  publish,      // PUBLISH, SPUBLISH
  fleet,        // asks several servers: SCAN, KEYS, DBSIZE, RANDOMKEY, SCRIPT, FUNCTION, PUBSUB, FLUSH*
  local,        // answered by the proxy
  admin,        // sent to every server when named in `allow_commands`
  refused,      // cannot work through a proxy; see `refusal`
};

enum class Effect : std::uint8_t {
  none,            // has no keys
  read,            // read-only, but its reply must not be reused (TTL, random picks, cursors)
  cacheable_read,  // the reply depends only on the request and the key's value
  store,           // replaces the whole value; see `effect_of` for SET's options
  remove,
  update,  // any other write
  script,  // may write, and then fail in any words
};

struct Command {
  std::string_view name;  // upper case
  std::int8_t arity = 0;  // as in COMMAND INFO: negative means "at least"
  Routing routing = Routing::refused;
  Effect effect = Effect::none;
  std::int8_t first_key = 0;
  std::int8_t last_key = 0;  // negative counts from the end
  std::int8_t step = 0;
  // For keys that the three numbers cannot describe. Returns false when the arguments hide them.
  bool (*find_keys)(Arguments, std::vector<std::uint32_t>& positions) = nullptr;
  std::string_view refusal;  // why, for Routing::refused

  [[nodiscard]] bool accepts(std::size_t count) const {
    return arity >= 0 ? count == static_cast<std::size_t>(arity) : count >= static_cast<std::size_t>(-arity);
  }
  [[nodiscard]] bool writes() const { return effect >= Effect::store; }
  [[nodiscard]] bool runs_lua() const { return name.starts_with("EVAL") || name.starts_with("FCALL"); }
};

// The refusal of the Cluster commands. Clients that probe for a Cluster look for these very words.
inline constexpr std::string_view cluster_disabled = "This instance has cluster support disabled";

// Whether `argument` is `word`, which is given in upper case, in any letter case.
constexpr bool is_word(std::string_view argument, std::string_view word) {
  if (argument.size() != word.size()) return false;
  for (std::size_t index = 0; index < word.size(); ++index) {
    const char letter = argument[index];
    if ((letter >= 'a' && letter <= 'z' ? letter - ('a' - 'A') : letter) != word[index]) return false;
  }
  return true;
}

constexpr bool is_any_word(std::string_view argument, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [argument](std::string_view word) { return is_word(argument, word); });
}

// Any letter case; null when unknown. On the path of every request.
const Command* find_command(std::string_view name);
std::span<const Command> all_commands();
// The result refers to `declared.name`.
Command declare_command(const config::DeclaredCommand& declared);

// Appends the positions of the keys. False when the arguments are malformed: any server will then say how.
bool key_positions(const Command& command, Arguments arguments, std::vector<std::uint32_t>& positions);
// The command's effect given its options: SET with NX, XX, GET, KEEPTTL or IF* is an update, and
// SORT or GEORADIUS with no STORE is a read.
Effect effect_of(const Command& command, Arguments arguments);
// XREAD and XREADGROUP block only with BLOCK.
bool blocks(const Command& command, Arguments arguments);
// Why these arguments cannot be routed, or empty: SORT with a BY or GET pattern that may name keys on
// another server, COPY to another database, MEMORY about a whole server.
std::string_view refusal_of(const Command& command, Arguments arguments, std::string_view hash_tag,
                            int database);

}  // namespace sluice::redis
