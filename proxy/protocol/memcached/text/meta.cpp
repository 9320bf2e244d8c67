// The meta commands: mg, ms, md, ma, me and mn.
#include <climits>

#include "proxy/protocol/memcached/calls.h"
#include "proxy/protocol/memcached/keys.h"
#include "proxy/protocol/memcached/text/meta_flags.h"
#include "proxy/protocol/memcached/text/session.h"

namespace sluice::memcached {
namespace {

// With more than this after the key, a server refuses an `ms` and runs its body as a command.
constexpr std::size_t most_meta_arguments = 17;

// `action` is the verb's second letter.
Command describe_meta(char action, const MetaFlags& flags) {
  using routing::Kind;
  Command command{.form = Form::meta, .kind = Kind::update, .carries_token = flags.has_any("cCE")};
  if (flags.has_any("CINRx") || (flags.mode != 0 && flags.mode != 'S')) return command;
  if (action == 's') command.kind = Kind::store;
  if (action == 'd') command.kind = Kind::remove;
  if (action == 'g' && !flags.has('T')) {
    command.kind = Kind::read;
    command.cacheable = !flags.has_any("cEhlt") && !flags.opaque_too_long();
    command.invites_fill = flags.has('v');
  }
  return command;
}

// Empty when the command may go to a server.
std::string_view meta_refusal(char action, const MetaFlags& flags) {
  const bool names_the_fault = action == 'g' || action == 's';
  if (!flags.error.empty()) {
    return names_the_fault ? flags.error : "CLIENT_ERROR invalid or duplicate flag\r\n";
  }
  if (action == 's' && flags.mode != 0 && !FlagSet("AEPRS").has(flags.mode)) {
    return "CLIENT_ERROR invalid mode for ms M token\r\n";
  }
  // mg and ma do their work before they notice, so for them this is left to the server.
  if (flags.opaque_too_long() && (action == 's' || action == 'd')) {
    return "CLIENT_ERROR opaque token too long\r\n";
  }
  return {};
}

void write_meta_flags(BytesBuilder& command, Words flags, FlagSet dropped) {
  for (auto flag = flags.next(); !flag.empty(); flag = flags.next()) {
    if (!dropped.has(flag.front())) command << ' ' << flag;
  }
}

}  // namespace

bool TextSession::serve_meta(Line& line) {
  const char action = line.verb[1];
  if (action == 'n') return answer(line, "MN\r\n");
  const std::string_view key = line.arguments.next();
  if (action == 'e') return serve_meta_debug(line, key);
  if (!FlagSet("gsda").has(action) || key.empty()) return answer(line, unknown_command);
  if (key.size() > longest_key) return answer(line, bad_format);

  const bool stores = action == 's';
  const std::string_view size_word = stores ? line.arguments.next() : "";
  const MetaFlags flags(key, line.arguments);
  if (flags.count + (stores ? 1 : 0) > most_meta_arguments) {
    return answer(line, action == 'g' ? "CLIENT_ERROR options flags are too long\r\n"
                                      : "CLIENT_ERROR options flags too long\r\n");
  }
  const std::int32_t size = stores ? client_number<std::int32_t>(size_word).value_or(-1) : 0;
  if (size < 0 || size > INT_MAX - 2) return answer(line, bad_format);

  const std::string_view refusal = meta_refusal(action, flags);
  const bool too_long = line.text.size() > longest_forwarded_line;
  if (!refusal.empty() || too_long) {
    if (stores) skipping_ = size + line_end.size();
    return refusal.empty() ? answer(line, proxy_error("the command line is too long"))
                           : answer(line, refusal);
  }
  if (!stores) return forward_meta(line, key, flags, std::nullopt);

  const Body body = read_body(line, size, flags.has('b') ? flags.decoded_key.view() : key, as_is);
  if (body.status != Body::Status::whole) return body.status == Body::Status::answered;
  if (!exact_number<std::uint32_t>(size_word)) line.text = {};  // no longer tidy
  return forward_meta(line, key, flags, body.value);
}

bool TextSession::forward_meta(Line& line, std::string_view key, const MetaFlags& flags,
                               std::optional<std::string_view> value) {
  const char action = line.verb[1];
  Command command = describe_meta(action, flags);
  std::uint32_t style = as_is;
  FlagSet dropped;
  // A policy may add T, so room is made for it by leaving out what means nothing to `ms`.
  if (value && flags.count + 1 == most_meta_arguments) dropped = "fhltuvDJR";
  if (flags.has('q') && action == 'a' && flags.has('N')) {
    // Only the server knows whether it created the counter, which is a success that `q` does not hide.
    command.form = Form::fenced_meta;
  } else if (flags.has('q')) {
    style = action == 'g' ? hide_miss : hide_hit;
    dropped.add('q');
  }
  // Reads that differ only in their opaque tokens can share a reply if a stand-in is sent instead.
  const bool swaps_opaque =
      command.cacheable && flags.has('O') && !flags.has('b') && !client_.routes().plain();
  if (swaps_opaque) {
    style |= restore_opaque;
    opaques_.push_back(Bytes::copy(flags.opaque));
  }

  const std::size_t body_size = value ? value->size() + line_end.size() : 0;
  if (!line.tidy() || flags.has_any(dropped) || flags.has_any("bq") || swaps_opaque) {
    BytesBuilder bytes(line.whole.size() + body_size + 8);
    bytes << line.verb << ' ' << key;
    if (value) bytes << ' ' << value->size();
    Words rest = line.arguments;
    if (swaps_opaque) {
      write_meta_flags(bytes, Words({rest.rest().begin(), flags.opaque.begin()}), dropped);
      bytes << " O0";
      rest = Words({flags.opaque.end(), rest.rest().end()});
    }
    write_meta_flags(bytes, rest, dropped);
    bytes << line_end;
    if (value) bytes << *value << line_end;
    if (command.form == Form::fenced_meta) bytes << "mn\r\n";
    command.bytes = bytes.finish();
  }
  forward(line, std::move(command), flags.has('b') ? flags.decoded_key.view() : key, style, body_size);
  return true;
}

bool TextSession::serve_meta_debug(Line& line, std::string_view key) {
  if (key.empty() || key.size() > longest_key) return answer(line, bad_format);
  const bool encoded = line.arguments.next() == "b";
  const std::optional<Bytes> decoded = encoded ? decode_base64_key(key) : Bytes::copy(key);
  if (!decoded) return answer(line, bad_format);
  Bytes bytes = Bytes::join({"me ", key, encoded ? " b" : "", line_end});
  forward(line, {.bytes = std::move(bytes), .form = Form::meta, .carries_token = true}, *decoded, as_is);
  return true;
}

}  // namespace sluice::memcached
