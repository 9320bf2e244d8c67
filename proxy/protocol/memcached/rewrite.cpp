#include "proxy/protocol/memcached/rewrite.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "proxy/protocol/memcached/syntax.h"

namespace sluice::memcached {
namespace {

// A larger expiry time is a date.
constexpr std::chrono::seconds longest_relative_expiry = std::chrono::days(30);

// Replaces pieces of a message, from left to right. A message with none replaced is not copied.
class MessageEditor {
 public:
  explicit MessageEditor(const Bytes& message) : message_(message), rest_(message) {}

  void replace(std::string_view piece, std::string_view prefix, std::integral auto number) {
    if (!edited_) edited_.emplace(message_.size() + 48);
    *edited_ << std::string_view(rest_.begin(), piece.begin()) << prefix << number;
    rest_ = {piece.end(), rest_.end()};
  }
  Bytes finish() { return edited_ ? (*edited_ << rest_).finish() : message_; }

 private:
  const Bytes& message_;
  std::string_view rest_;
  std::optional<BytesBuilder> edited_;
};

// None when `expiry` may stay as it is.
std::optional<std::int32_t> limited_expiry(std::int32_t expiry, const routing::ExpiryRule& rule) {
  std::optional<Duration> asked;
  if (expiry != 0) {
    const std::chrono::seconds written(expiry);
    asked = written > longest_relative_expiry ? written - rule.unix_time : written;
    if (*asked <= Duration::zero()) return std::nullopt;
  }
  const std::optional<Duration> allowed = rule.apply(asked);
  if (allowed == asked) return std::nullopt;
  return expiry_after(*allowed, rule.unix_time);
}

void limit_expiry_word(MessageEditor& editor, std::string_view word, const routing::ExpiryRule& rule) {
  const auto expiry = client_number<std::int32_t>(word);
  if (const auto limited = expiry ? limited_expiry(*expiry, rule) : std::nullopt) {
    editor.replace(word, "", *limited);
  }
}

void limit_meta_expiry(MessageEditor& editor, Words flags, bool stores, const routing::ExpiryRule& rule) {
  bool implies_never = stores;
  for (auto flag = flags.next(); !flag.empty(); flag = flags.next()) {
    if (flag.front() == 'T' || flag.front() == 'N') limit_expiry_word(editor, flag.substr(1), rule);
    if (flag.front() == 'T' || flag == "MA" || flag == "MP") implies_never = false;
  }
  if (!implies_never) return;
  if (const auto limited = limited_expiry(0, rule)) editor.replace(flags.rest(), " T", *limited);
}

// Zero means "no token", so neither it nor the one token that would become it is changed.
void flip_token_word(MessageEditor& editor, std::string_view word, std::uint64_t mask) {
  const std::uint64_t token = client_number<std::uint64_t>(word).value_or(0);
  if (token != 0 && token != mask) editor.replace(word, "", token ^ mask);
}

bool is_meta_verb(std::string_view verb) { return verb.size() == 2; }

}  // namespace

std::int32_t expiry_after(Duration ttl, Duration unix_time) {
  using std::chrono::seconds;
  seconds expiry = std::max(std::chrono::floor<seconds>(ttl), seconds(1));
  if (expiry > longest_relative_expiry) expiry += std::chrono::floor<seconds>(unix_time);
  return static_cast<std::int32_t>(
      std::min<seconds::rep>(expiry.count(), std::numeric_limits<std::int32_t>::max()));
}

Bytes with_limited_expiry(const Bytes& command, const routing::ExpiryRule& rule) {
  MessageEditor editor(command);
  Words words(first_line(command));
  const std::string_view verb = words.next();
  if (is_meta_verb(verb)) {
    words.next();
    limit_meta_expiry(editor, words, verb == "ms", rule);
  } else if (verb == "set" || verb == "add" || verb == "replace" || verb == "cas") {
    limit_expiry_word(editor, words.after(2), rule);
  } else if (verb == "touch") {
    limit_expiry_word(editor, words.after(1), rule);
  } else if (verb == "gat" || verb == "gats") {
    limit_expiry_word(editor, words.next(), rule);
  }
  return editor.finish();
}

Bytes command_with_flipped_tokens(const Bytes& command, std::uint64_t mask) {
  MessageEditor editor(command);
  Words words(first_line(command));
  const std::string_view verb = words.next();
  if (verb == "cas") {
    flip_token_word(editor, words.after(4), mask);
  } else if (is_meta_verb(verb)) {
    for (auto flag = words.after(1); !flag.empty(); flag = words.next()) {
      if (flag.front() == 'C' || flag.front() == 'E') flip_token_word(editor, flag.substr(1), mask);
    }
  }
  return editor.finish();
}

Bytes reply_with_flipped_tokens(const Bytes& reply, std::uint64_t mask) {
  MessageEditor editor(reply);
  Words words(first_line(reply));
  const std::string_view code = words.next();
  if (code == "VALUE") {
    flip_token_word(editor, words.after(3), mask);
  } else {
    if (code == "ME") words.next();
    const std::string_view prefix = code == "ME" ? "cas=" : "c";
    const std::string_view word = words.find(prefix);
    if (!word.empty()) flip_token_word(editor, word.substr(prefix.size()), mask);
  }
  return editor.finish();
}

}  // namespace sluice::memcached
