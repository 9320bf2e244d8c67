// The classic commands other than retrievals. Checks come in the server's order, so that a line with two
// faults draws the same complaint.
#include <array>
#include <climits>

#include "proxy/protocol/memcached/calls.h"
#include "proxy/protocol/memcached/text/session.h"

namespace sluice::memcached {
namespace {

// The words after the verb. No classic command takes as many as are kept here.
class ClassicArguments {
 public:
  explicit ClassicArguments(Words words) {
    while (count_ < words_.size() && !words.rest().empty() && !(words_[count_] = words.next()).empty()) {
      ++count_;
    }
  }

  std::string_view operator[](std::size_t index) const { return words_[index]; }
  [[nodiscard]] std::size_t count() const { return count_; }
  // A server allows one word more than it needs, whether or not that is `noreply`.
  [[nodiscard]] bool suffice_for(std::size_t needed) const {
    return count_ == needed || count_ == needed + 1;
  }
  [[nodiscard]] bool noreply() const { return count_ != 0 && words_[count_ - 1] == "noreply"; }

 private:
  std::array<std::string_view, 7> words_;
  std::size_t count_ = 0;
};

bool concerns_one_server(std::string_view verb) {
  constexpr std::array<std::string_view, 8> verbs{
      "shutdown", "watch", "slabs", "lru", "lru_crawler", "cache_memlimit", "refresh_certs", "extstore"};
  return std::ranges::find(verbs, verb) != verbs.end();
}

// A server hangs up on a web request, so that a page in a browser cannot smuggle commands in its body.
bool is_web_request(std::string_view text) {
  const std::string_view last_word = text.substr(text.rfind(' ') + 1);
  return last_word.starts_with("HTTP/");
}

}  // namespace

bool TextSession::serve_storage(Line& line, Storage::Mode mode, bool with_token) {
  const ClassicArguments arguments(line.arguments);
  const std::size_t needed = with_token ? 5 : 4;
  if (!arguments.suffice_for(needed)) return answer(line, unknown_command);
  const std::uint32_t style = arguments.noreply() ? silent : as_is;

  bool exact = arguments.count() == needed && line.tidy();
  const auto read = [&exact]<class Number>(std::string_view word, Number& number) {
    std::optional<Number> parsed = exact_number<Number>(word);
    if (!parsed) {
      exact = false;
      parsed = client_number<Number>(word);
    }
    number = parsed.value_or(0);
    return parsed.has_value();
  };
  const std::string_view key = arguments[0];
  Storage storage{.mode = mode};
  std::int32_t size = 0;
  if (key.size() > longest_key || !read(arguments[1], storage.flags) || !read(arguments[2], storage.expiry) ||
      !read(arguments[3], size) || (with_token && !read(arguments[4], storage.token.emplace())) || size < 0 ||
      size > INT_MAX - 2) {
    return answer(line, bad_format, style);
  }

  const bool overwrites = mode == Storage::Mode::set && !with_token;
  const Body body = read_body(line, size, overwrites ? key : "", style);
  if (body.status != Body::Status::whole) return body.status == Body::Status::answered;
  forward(line, exact ? storage.described({}, Form::line) : storage.spell(key, body.value), key, style,
          size + line_end.size());
  return true;
}

bool TextSession::serve_delete(Line& line) {
  const ClassicArguments arguments(line.arguments);
  if (arguments.count() < 1 || arguments.count() > 3) return answer(line, unknown_command);
  const bool noreply = arguments.count() > 1 && arguments.noreply();
  const std::uint32_t style = noreply ? silent : as_is;
  const bool zero_delay = arguments[1] == "0";
  if (arguments.count() != 1U + (noreply ? 1 : 0) + (zero_delay ? 1 : 0)) {
    return answer(line, "CLIENT_ERROR bad command line format.  Usage: delete <key> [noreply]\r\n", style);
  }
  if (arguments[0].size() > longest_key) return answer(line, bad_format, style);
  forward(line, spell_removal(arguments[0]), arguments[0], style);
  return true;
}

bool TextSession::serve_touch_or_count(Line& line) {
  const ClassicArguments arguments(line.arguments);
  if (!arguments.suffice_for(2)) return answer(line, unknown_command);
  const std::uint32_t style = arguments.noreply() ? silent : as_is;
  const std::string_view key = arguments[0];
  if (key.size() > longest_key) return answer(line, bad_format, style);

  BytesBuilder command(key.size() + 32);
  command << line.verb << ' ' << key << ' ';
  if (line.verb == "touch") {
    const auto expiry = client_number<std::int32_t>(arguments[1]);
    if (!expiry) return answer(line, bad_expiry, style);
    command << *expiry;
  } else {
    const auto delta = client_number<std::uint64_t>(arguments[1]);
    if (!delta) return answer(line, "CLIENT_ERROR invalid numeric delta argument\r\n", style);
    command << *delta;
  }
  command << line_end;
  forward(line, {command.finish(), Form::line, routing::Kind::update}, key, style);
  return true;
}

// Text authentication is a `set` of any key to "USER PASSWORD".
bool TextSession::serve_login(Line& line) {
  const auto size = client_number<std::uint32_t>(line.arguments.after(3));
  if (line.verb != "set" || !size) return answer(line, "CLIENT_ERROR unauthenticated\r\n");
  const Body body = read_body(line, *size, "", as_is);
  if (body.status != Body::Status::whole) return body.status == Body::Status::answered;
  skipping_ = body.value.size() + line_end.size();

  Words credentials(body.value);
  const std::string_view user = credentials.next();
  if (credentials.rest().size() < 2) return answer(line, "CLIENT_ERROR bad authentication token format\r\n");
  const bool accepted = client_.authenticate(user, credentials.rest().substr(1));
  return answer(line, accepted ? "STORED\r\n" : "CLIENT_ERROR authentication failure\r\n");
}

bool TextSession::serve_keyless(Line& line) {
  const ClassicArguments arguments(line.arguments);
  const std::uint32_t style = arguments.noreply() ? silent : as_is;
  if (line.verb == "version") {
    return answer(line, {routing::Outcome::hit, Bytes::join({"VERSION ", advertised_version, line_end})});
  }
  if (line.verb == "stats") return serve_stats(line);
  if (line.verb == "verbosity" && arguments.suffice_for(1)) {
    return answer(line, client_number<std::uint32_t>(arguments[0]) ? "OK\r\n" : bad_format, style);
  }
  if (line.verb == "flush_all" && arguments.count() <= 2) {
    const bool delayed = arguments.count() > (arguments.noreply() ? 1U : 0U);
    const auto delay = delayed ? client_number<std::int32_t>(arguments[0]) : 0;
    if (!delay) return answer(line, bad_expiry, style);
    line.input.drop(line.whole.size());
    pipeline::Call& call = client_.begin();
    call.style = style;
    flush_all(client_, call, *delay);
    return true;
  }
  if (concerns_one_server(line.verb)) {
    const Bytes message = Bytes::join({line.verb, " concerns one server; connect to that server directly"});
    return answer(line, proxy_error(message), style);
  }
  if (line.verb != "quit" && !is_web_request(line.text)) return answer(line, unknown_command);
  line.input.drop(line.whole.size());
  client_.close_when_answered();
  return true;
}

bool TextSession::serve_stats(Line& line) {
  const std::string_view group = line.arguments.next();
  if (group == "reset") return answer(line, "RESET\r\n");
  if (const std::string_view action = line.arguments.next(); group == "detail" && action != "dump") {
    const bool known = action == "on" || action == "off";
    return answer(line, known ? "OK\r\n" : "CLIENT_ERROR usage: stats detail on|off|dump\r\n");
  }
  const auto figures = statistics(client_, group);
  if (!figures) return answer(line, unknown_command);
  BytesBuilder lines;
  for (const auto& [name, value] : *figures) lines << "STAT " << name << ' ' << value << line_end;
  return answer(line, {routing::Outcome::hit, lines.finish()}, add_end);
}

}  // namespace sluice::memcached
