// Applies an expiry rule to a Redis write. A command that states an expiry time is rewritten; any other is
// followed, in the same request, by commands that set the default and the cap.
#include <algorithm>
#include <array>
#include <string>

#include "proxy/protocol/redis/dialect.h"
#include "proxy/protocol/redis/resp.h"

namespace sluice::redis {
namespace {

using Words = Vector<std::string_view>;
using routing::ExpiryRule;

struct TimeUnit {
  std::string_view option;   // of SET and GETEX
  std::string_view command;  // that sets an expiry time alone
  std::int64_t milliseconds;
  bool absolute;
};

constexpr std::array<TimeUnit, 4> time_units{{{"EX", "EXPIRE", 1000, false},
                                              {"PX", "PEXPIRE", 1, false},
                                              {"EXAT", "EXPIREAT", 1000, true},
                                              {"PXAT", "PEXPIREAT", 1, true}}};

const TimeUnit* find_unit(std::string_view word, std::string_view TimeUnit::* name) {
  const auto* unit =
      std::ranges::find_if(time_units, [&](const auto& known) { return is_word(word, known.*name); });
  return unit == time_units.end() ? nullptr : unit;
}

class ExpiryRewriter {
 public:
  ExpiryRewriter(Words words, const ExpiryRule& rule) : words_(std::move(words)), rule_(rule) {}

  // False when the command states no expiry time, and so leaves the key's own as it is.
  bool rewrite() {
    const std::string_view name = words_.front();
    if (const TimeUnit* unit = find_unit(name, &TimeUnit::command)) return replace(0, "PEXPIRE", 2, *unit);
    if (is_word(name, "SETEX")) return replace(0, "PSETEX", 2, time_units[0]);
    if (is_word(name, "PSETEX")) return replace(0, "PSETEX", 2, time_units[1]);
    if (is_word(name, "RESTORE") && words_[2] != "0") {
      const auto erased = std::erase_if(words_, [this](const auto& word) {
        return word.data() > words_[3].data() && is_word(word, "ABSTTL");
      });
      return replace(0, "RESTORE", 2, time_units[erased == 0 ? 1 : 3]);
    }
    const bool is_set = is_word(name, "SET");
    if (!is_set && !is_word(name, "GETEX")) return false;
    for (std::size_t index = is_set ? 3 : 2; index < words_.size(); ++index) {
      const std::string_view option = words_[index];
      if (const TimeUnit* unit = find_unit(option, &TimeUnit::option))
        return replace(index, "PX", index + 1, *unit);
      if (is_word(option, "KEEPTTL")) return false;
      if (is_word(option.substr(0, 2), "IF")) ++index;  // IFEQ and its kin take a value
    }
    if (const auto ttl = rule_.apply(std::nullopt); ttl && is_set) {
      milliseconds_ = ttl_argument(*ttl);
      words_.insert(words_.end(), {"PX", milliseconds_});
    }
    return is_set;
  }

  [[nodiscard]] bool changed() const { return !milliseconds_.empty(); }
  [[nodiscard]] const Words& words() const { return words_; }

 private:
  // A time that is malformed or past is left for the server to refuse or to act on.
  bool replace(std::size_t name_at, std::string_view name, std::size_t time_at, const TimeUnit& unit) {
    constexpr std::chrono::milliseconds longest = std::chrono::years(200);
    const std::int64_t stated = time_at < words_.size() ? to_integer(words_[time_at]).value_or(0) : 0;
    if (stated <= 0) return true;
    Duration asked =
        std::chrono::milliseconds(std::min(stated, longest.count() / unit.milliseconds) * unit.milliseconds);
    if (unit.absolute) asked -= rule_.unix_time;
    if (asked <= 0s) return true;
    milliseconds_ = ttl_argument(*rule_.apply(asked));
    words_[name_at] = name;
    words_[time_at] = milliseconds_;
    return true;
  }

  Words words_;
  const ExpiryRule& rule_;
  std::string milliseconds_;
};

void follow_with_expiry(routing::Request& write, std::optional<Duration> ttl, double scale,
                        std::string_view when) {
  if (!ttl) return;
  // A notice has no command of its own, so the first one added is the one whose reply it takes.
  if (!write.bytes.empty()) ++write.dropped_replies;
  const std::string milliseconds = ttl_argument(std::chrono::duration_cast<Duration>(*ttl * scale));
  write.bytes = Bytes::join({write.bytes, encode_command({"PEXPIRE", write.key, milliseconds, when})});
}

}  // namespace

void Dialect::limit_expiry(Request& write, const ExpiryRule& rule) const {
  if (write.kind == routing::Kind::remove) return;
  if (write.notice == routing::Notice::none) {
    Reader reader(write.bytes);
    ExpiryRewriter rewriter(arguments_of(reader.value()), rule);
    const bool stated = rewriter.rewrite();
    if (rewriter.changed()) {
      const Bytes command = encode_command(rewriter.words());
      write.bytes = reader.done() ? command : Bytes::join({command, reader.rest()});
    }
    if (stated) return;
  }
  follow_with_expiry(write, rule.fallback, rule.scale, "NX");
  follow_with_expiry(write, rule.max, rule.scale, "LT");
}

}  // namespace sluice::redis
