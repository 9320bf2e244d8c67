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

// No server counts this far, and zero would mean "no token".
constexpr std::uint64_t unmatched_token = (std::uint64_t{1} << 53) - 1;

Bytes meta_hit(std::string_view command, std::string_view value) {
  Words words(first_line(command));
  const std::string_view key = words.after(1);
  const bool encoded = !Words(words).find("b").empty();
  BytesBuilder reply(value.size() + command.size());
  reply << "VA " << value.size();
  for (auto flag = words.next(); !flag.empty(); flag = words.next()) {
    if (flag.front() == 'O') reply << ' ' << flag;
    if (flag.front() == 'k') reply << " k" << key << (encoded ? " b" : "");
    if (flag.front() == 's') reply << " s" << value.size();
    if (flag.front() == 'c') reply << " c" << unmatched_token;
    if (std::string_view("fhlt").find(flag.front()) != std::string_view::npos)
      reply << ' ' << flag.front() << '0';
  }
  return (reply << line_end << value << line_end).finish();
}

// The first of a meta reply's flags that starts with `letter`, letter included.
std::string_view returned_flag(const Reply& reply, std::string_view letter) {
  return Words(first_line(reply.bytes)).find(letter);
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

  [[nodiscard]] Reply hit(const Request& read, std::string_view value) const override {
    if (form_of(read) >= Form::meta) return {Outcome::hit, meta_hit(read.bytes, value)};
    BytesBuilder reply(value.size() + read.bytes.size());
    reply << value_prefix << WireKey(read.key).word() << " 0 " << value.size();
    if (read.carries_token) reply << ' ' << unmatched_token;
    return {Outcome::hit, (reply << line_end << value << line_end).finish()};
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

  // A classic `get` would not say that an item is stale, or a placeholder for one that is being filled.
  [[nodiscard]] Request export_key(const Request& subject) const override {
    const WireKey name(subject.key);
    return made_for(subject,
                    {Bytes::join({"mg ", name.word(), name.flag(), " v f t c", line_end}), Form::meta});
  }

  [[nodiscard]] Duration exported_lifetime(const Reply& hit) const override {
    const std::string_view flag = returned_flag(hit, "t");
    if (flag.empty() || !returned_flag(hit, "X").empty()) return Duration::zero();
    if (!returned_flag(hit, "Z").empty() && parse_item(hit.bytes).value.empty()) return Duration::zero();
    const std::int64_t left = exact_number<std::int32_t>(flag.substr(1)).value_or(0);
    return left == -1 ? Duration::max() : std::chrono::seconds(std::max<std::int64_t>(left - 1, 0));
  }

  // Any `mg` takes a stale item's one W flag. Marking the item stale again puts it back.
  [[nodiscard]] std::optional<Request> undo_export(const Request& exported) const override {
    if (returned_flag(exported.reply, "W").empty()) return std::nullopt;
    const WireKey name(exported.key);
    BytesBuilder line;
    line << "md " << name.word() << name.flag() << " I C" << parse_item(exported.reply.bytes).token
         << line_end;
    return made_for(exported, {line.finish(), Form::meta, Kind::update});
  }

  [[nodiscard]] Request import_key(const Request& exported, std::optional<Duration> ttl,
                                   Duration unix_time) const override {
    const Item item = parse_item(exported.reply.bytes);
    const Storage storage{
        .mode = Storage::Mode::add, .flags = item.flags, .expiry = ttl ? expiry_after(*ttl, unix_time) : 0};
    return made_for(exported, storage.spell(exported.key, item.value));
  }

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
    set_form(request, command.form);
    return request;
  }
};

}  // namespace

const routing::Dialect& dialect() {
  static const TextDialect instance;
  return instance;
}

}  // namespace sluice::memcached
