// A request and its answer, in words that fit both protocols.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "routing/core/clock.h"

namespace sluice::simulation {

enum class Verb : std::uint8_t {
  get,     // of one key or several
  set,     // several keys make an MSET, which only Redis has
  remove,  // several keys only with Redis
  add,     // stores only if the key is absent
  append,  // Redis makes an absent key, and Memcached does not
  increment,
  expire,
  transaction,  // Redis: a SET for each key, between MULTI and EXEC
  raw,          // `values` holds the words; for Memcached, a store's value is the last
};

struct Command {
  Verb verb = Verb::get;
  std::vector<std::string> keys;
  std::vector<std::string> values;
  Duration ttl{};  // zero for never; Memcached takes whole seconds
};

Command get(std::string key);
Command get_many(std::vector<std::string> keys);
Command set(std::string key, std::string value, Duration ttl = {});
Command add(std::string key, std::string value, Duration ttl = {});
Command append(std::string key, std::string value);
Command del(std::string key);
Command increment(std::string key);
Command expire(std::string key, Duration ttl);
// Any command that has one reply, as words with spaces between: "HSET k f v", "ms k 2 T5 hi".
Command raw(std::string_view line);

struct Exchange {
  enum class Status : std::uint8_t {
    waiting,
    done,
    declined,  // a write's condition did not hold, or there was nothing to delete
    error,
    lost,  // the connection ended first
  };

  // For comparing: a read gives its values with spaces between and "-" for each miss; an increment, the
  // number; another write, "ok" or "no"; a raw command, `bytes`. Otherwise "error", "lost" or "waiting".
  [[nodiscard]] std::string text() const;

  Command command;
  Status status = Status::waiting;
  std::vector<std::optional<std::string>> values;  // of a read, one per key
  std::string bytes;                               // the reply as it came
  TimePoint sent_at;
  TimePoint answered_at;
  std::function<void()> on_answer;
};

// How one protocol writes a command and reads its reply.
struct Spelling {
  std::string (*spell)(const Command& command);
  // Fills in `status` and `values`, and returns the size of the reply, or zero while it is incomplete.
  // Throws on a reply that cannot be this command's.
  std::size_t (*read)(std::string_view input, Exchange& exchange);
};
extern const Spelling redis_spelling;
extern const Spelling memcached_spelling;

}  // namespace sluice::simulation
