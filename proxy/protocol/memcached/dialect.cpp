#include "proxy/protocol/memcached/dialect.h"

#include <chrono>

#include "proxy/protocol/memcached/commands.h"
#include "proxy/protocol/memcached/keys.h"
#include "proxy/protocol/memcached/lifetime.h"
#include "proxy/protocol/memcached/rewrite.h"
#include "proxy/protocol/memcached/syntax.h"

namespace sluice::memcached {
namespace {

using routing::Kind;
using routing::Outcome;
using routing::Reply;
using routing::Request;

// The status `code` with the flags that a server echoes even when it has no item to describe.
Bytes bare_meta_reply(std::string_view code, std::string_view command) {
  Words words(first_line(command));
  const bool stores = words.next() == "ms";
  const std::string_view key = words.next();
  const bool encoded = !Words(words).find("b").empty();
  BytesBuilder line;
  line << code;
  for (auto flag = words.next(); !flag.empty(); flag = words.next()) {
    if (flag.front() == 'O') line << ' ' << flag;
    if (flag.front() == 'k') line << " k" << key << (encoded ? " b" : "");
    if (flag.front() == 'c' && stores) line << " c0";
  }
  return (line << line_end).finish();
}

class TextDialect final : public routing::Dialect {
 public:
  [[nodiscard]] Reply error(std::string_view message, Outcome outcome) const override {
    return proxy_error(message, outcome);
  }

  [[nodiscard]] std::optional<Reply> miss(const Request& read) const override {
    if (form_of(read) == Form::line) return std::nullopt;
    return Reply{Outcome::miss, form_of(read) >= Form::meta ? bare_meta_reply("EN", read.bytes) : Bytes()};
  }

  [[nodiscard]] bool reads_plain_value(const Request& read) const override { return read.invites_fill; }

  [[nodiscard]] Reply acknowledgement(const Request& write) const override {
    const bool removes = write.kind == Kind::remove;
    return {removes ? Outcome::miss : Outcome::hit,
            form_of(write) >= Form::meta ? bare_meta_reply(removes ? "NF" : "HD", write.bytes)
                                         : Bytes::literal(removes ? "NOT_FOUND\r\n" : "STORED\r\n")};
  }

  [[nodiscard]] Bytes sibling(std::string_view purpose, std::string_view key) const override {
    return sibling_name(purpose, key);
  }

  [[nodiscard]] Request remove(const Request& subject, std::string_view name) const override {
    return made_for(subject, spell_removal(name));
  }

  [[nodiscard]] Request get(const Request& subject, std::string_view name) const override {
    return made_for(subject, Retrieval{}.spell(name));
  }

  [[nodiscard]] Bytes value(const Reply& hit) const override {
    return hit.bytes.slice(parse_item(hit.bytes).value);
  }

  [[nodiscard]] Request put(const Request& subject, std::string_view name, std::string_view value,
                            Duration ttl, routing::Condition condition) const override {
    // Anything longer would have to be a date, and the dialect has no clock.
    const Duration relative = std::min<Duration>(ttl, std::chrono::days(30));
    const Storage storage{
        .mode = condition == routing::Condition::if_absent ? Storage::Mode::add : Storage::Mode::set,
        .expiry = ttl == Duration::max() ? 0 : expiry_after(relative, {})};
    return made_for(subject, storage.spell(name, value));
  }

  [[nodiscard]] Request append(const Request& subject, std::string_view name,
                               std::string_view value) const override {
    return made_for(subject, Storage{Storage::Mode::append}.spell(name, value));
  }

  [[nodiscard]] Request ask_lifetime(const Request& subject) const override {
    return made_for(subject, spell_lifetime_question(subject.key));
  }

  [[nodiscard]] Duration lifetime(const Reply& hit) const override { return read_lifetime(hit.bytes); }

  void limit_expiry(Request& write, const routing::ExpiryRule& rule) const override {
    write.bytes = with_limited_expiry(write.bytes, rule);
  }

  void flip_request_token(Request& request, std::uint64_t mask) const override {
    request.bytes = command_with_flipped_tokens(request.bytes, mask);
  }

  void flip_reply_token(Request& request, std::uint64_t mask) const override {
    if (request.reply.succeeded()) request.reply.bytes = reply_with_flipped_tokens(request.reply.bytes, mask);
  }

 private:
  static Request made_for(const Request& subject, Command command) {
    Request request = routed_like(subject, command.kind, std::move(command.bytes));
    request.form = static_cast<std::uint8_t>(command.form);
    return request;
  }
};

}  // namespace

const routing::Dialect& dialect() {
  static const TextDialect instance;
  return instance;
}

}  // namespace sluice::memcached
