// What policies need of a protocol. Each protocol spells these once; no policy knows which it serves.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "routing/core/request.h"

namespace sluice::routing {

// How a write's expiry time is changed.
struct ExpiryRule {
  std::optional<Duration> fallback;  // for a key that would never expire
  std::optional<Duration> max;       // for every key
  double scale = 1;                  // shortens whatever results; at most 1
  Duration unix_time{};              // now, to read expiry times that are dates

  // The time to live that replaces `asked`, where none means never.
  [[nodiscard]] std::optional<Duration> apply(std::optional<Duration> asked) const {
    if (!asked) asked = fallback ? fallback : max;
    if (!asked) return std::nullopt;
    return std::chrono::duration_cast<Duration>(std::min(*asked, max.value_or(*asked)) * scale);
  }
};

enum class Condition : std::uint8_t { always, if_absent };

// The requests made here are routed like `subject` (same key, hash and lane) but act on the stored key
// `name`, which is either the subject's own or one from `sibling`. They own all their bytes.
class Dialect {
 public:
  virtual ~Dialect() = default;

  // The proxy's own error. `message` is one line.
  [[nodiscard]] virtual Reply error(std::string_view message, Outcome outcome) const = 0;
  [[nodiscard]] Reply refusal(std::string_view message) const { return error(message, Outcome::error); }
  // What a server would answer this read if the key were absent; none when we cannot tell.
  [[nodiscard]] virtual std::optional<Reply> miss(const Request& read) const = 0;
  // Whether the reply that this read got is one that an absent key would give.
  [[nodiscard]] bool may_be_absent(const Request& read) const {
    if (read.reply.server_failed()) return false;
    if (read.reply.outcome == Outcome::miss || read.invites_fill) return read.reply.outcome == Outcome::miss;
    const std::optional<Reply> absent = miss(read);
    return !absent || absent->bytes.view() == read.reply.bytes.view();
  }
  // Whether the read asks for the whole of a plain value, which a store would replace.
  [[nodiscard]] virtual bool reads_plain_value(const Request& read) const = 0;
  // What a server would answer this store, or this removal of an absent key.
  [[nodiscard]] virtual Reply acknowledgement(const Request& write) const = 0;
  // What a server would answer a read of a plain value that had just been `put`. Its token matches nothing.
  [[nodiscard]] virtual Reply hit(const Request& read, std::string_view value) const = 0;

  // A reserved name that belongs to `key` and is legal whatever the key's length and bytes.
  [[nodiscard]] virtual Bytes sibling(std::string_view purpose, std::string_view key) const = 0;

  [[nodiscard]] virtual Request remove(const Request& subject, std::string_view name) const = 0;
  // Reads a plain value; `value` takes it out of a hit.
  [[nodiscard]] virtual Request get(const Request& subject, std::string_view name) const = 0;
  [[nodiscard]] virtual Bytes value(const Reply& hit) const = 0;
  // A hit when stored. The value lives for at most `ttl`, or the protocol's shortest time.
  [[nodiscard]] virtual Request put(const Request& subject, std::string_view name, std::string_view value,
                                    Duration ttl, Condition condition) const = 0;
  // Adds to an existing value and keeps its expiry time. A miss when there is none.
  [[nodiscard]] virtual Request append(const Request& subject, std::string_view name,
                                       std::string_view value) const = 0;

  // Asks how long the subject's key will live, and changes nothing about it. A miss when it is absent.
  [[nodiscard]] virtual Request ask_lifetime(const Request& subject) const = 0;
  // Likewise, and has a server that can do so report the key's next change.
  [[nodiscard]] virtual Request watch(const Request& subject) const { return ask_lifetime(subject); }
  // Reads a hit: never more than the true time, and Duration::max() for a key that does not expire.
  [[nodiscard]] virtual Duration lifetime(const Reply& hit) const = 0;

  // Reads the whole of the subject's key, of whatever type, to be stored elsewhere. A miss when it is absent.
  [[nodiscard]] virtual Request export_key(const Request& subject) const = 0;
  // As `lifetime`, and zero for a value that must not be copied.
  [[nodiscard]] virtual Duration exported_lifetime(const Reply& hit) const = 0;
  // Gives back what an export that hit took from the key's other readers, if anything.
  [[nodiscard]] virtual std::optional<Request> undo_export(const Request& exported) const = 0;
  // Stores what was exported, unless the key exists: that is a miss.
  [[nodiscard]] virtual Request import_key(const Request& exported, std::optional<Duration> ttl,
                                           Duration unix_time) const = 0;

  // Rewrites a write, or a notice after one, so that the key's expiry time follows `rule`.
  virtual void limit_expiry(Request& write, const ExpiryRule& rule) const = 0;

  // Flips the bits `mask` of the compare-and-swap tokens in a request's bytes, or in its reply. Done in
  // both directions around a stand-in server, this keeps its tokens from matching anywhere else.
  virtual void flip_request_token(Request& request, std::uint64_t mask) const = 0;
  virtual void flip_reply_token(Request& request, std::uint64_t mask) const = 0;

 protected:
  static Request routed_like(const Request& subject, Kind kind, Bytes bytes) {
    return {.bytes = std::move(bytes),
            .key = subject.key,
            .lane = subject.lane,
            .kind = kind,
            .key_hash = subject.key_hash};
  }
};

}  // namespace sluice::routing
