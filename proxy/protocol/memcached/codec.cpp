#include "proxy/protocol/memcached/codec.h"

#include <array>

#include "proxy/protocol/memcached/commands.h"
#include "proxy/protocol/memcached/lifetime.h"
#include "proxy/protocol/memcached/syntax.h"

namespace sluice::memcached {
namespace {

using routing::Outcome;
using routing::Request;

// A server answers nothing of a merged get until it has looked up every key.
constexpr std::size_t most_merged_gets = 128;

bool is_single_get(const Request& request) {
  return form_of(request) == Form::get || form_of(request) == Form::gets;
}

// Not always `request.key`, since a policy may read another name on that key's server.
std::string_view key_of_get(const Request& get) {
  const std::size_t start = form_of(get) == Form::get ? sizeof("get") : sizeof("gets");
  return {get.bytes.data() + start, get.bytes.size() - start - line_end.size()};
}

// `version` is a server's word for itself. One that cannot be read is taken to be recent.
bool release_precedes(std::string_view version, std::array<int, 3> other) {
  std::array<int, 3> release{};
  for (int& number : release) {
    const auto [end, error] = std::from_chars(version.begin(), version.end(), number);
    if (error != std::errc()) return false;
    version = {end == version.end() ? end : end + 1, version.end()};
  }
  return release < other;
}

// None for a line that is no error, or that is one after which the order of replies cannot be trusted.
std::optional<Outcome> outcome_of_error(std::string_view line) {
  // With this the server also throws away its unsent replies to earlier commands.
  if (line.starts_with("SERVER_ERROR out of memory writing get response")) return std::nullopt;
  if (line.starts_with("ERROR Too many open connections")) return Outcome::unreached;
  if (line.starts_with("ERROR") || line.starts_with("CLIENT_ERROR") || line.starts_with("SERVER_ERROR")) {
    return Outcome::error;
  }
  return std::nullopt;
}

std::optional<Outcome> outcome_of_status(std::string_view line) {
  if (line == "STORED\r\n" || line == "DELETED\r\n" || line == "TOUCHED\r\n") return Outcome::hit;
  if (line == "NOT_FOUND\r\n" || line == "NOT_STORED\r\n" || line == "EXISTS\r\n") return Outcome::miss;
  const bool counted = line.front() >= '0' && line.front() <= '9';
  if (counted || line == "OK\r\n" || line.starts_with("VERSION ")) return Outcome::hit;
  return outcome_of_error(line);
}

std::optional<Outcome> outcome_of_meta(std::string_view line) {
  if (line.size() < 4 || (line[2] != ' ' && line[2] != '\r')) return outcome_of_error(line);
  const std::string_view code = line.substr(0, 2);
  if (code == "VA" || code == "HD" || code == "ME") return Outcome::hit;
  if (code == "EN" || code == "NF" || code == "NS" || code == "EX") return Outcome::miss;
  return std::nullopt;
}

// An item that `ma`, `mg N` or an append made has its key echoed raw even if that was sent in base64, line
// breaks and all. Returns where such an echo ends, or zero if `line` was not cut short by one.
std::size_t end_of_raw_key(std::string_view line, std::string_view key) {
  const std::size_t key_break = key.find('\n');
  if (key_break == std::string_view::npos) return 0;
  const std::size_t mark = line.starts_with("ME ") ? 1 : line.find(" k");
  if (mark == std::string_view::npos || line.substr(mark + 2) != key.substr(0, key_break + 1)) return 0;
  return mark + 2 + key.size();
}

// W, X and Z come last.
bool mentions_lease(std::string_view line) {
  return line.ends_with(" W\r\n") || line.ends_with(" X\r\n") || line.ends_with(" Z\r\n");
}

}  // namespace

// A server with no passwords would store the login as a value, so `version` goes first to see if it objects.
pipeline::Greeting Codec::greet(const routing::Reply* previous) {
  using enum pipeline::Greeting::Status;
  const bool was_login = std::exchange(logging_in_, false);
  if (was_login && previous->outcome != Outcome::hit) {
    return {.status = denied, .text = "refused the pool's user and password"};
  }
  if (previous == nullptr || was_login) return {ask, {.bytes = Bytes::literal("version\r\n")}};

  if (!previous->bytes.view().starts_with("CLIENT_ERROR unauthenticated")) {
    const std::string_view version = Words(first_line(previous->bytes)).after(1);
    // Until then `ms` was unknown or had another syntax, so its body would be run as a command.
    speaks_meta_ = !release_precedes(version, {1, 6, 10});
    negates_lifetimes_ = release_precedes(version, {1, 6, 24});
    return {ready};
  }
  if (!settings_.auth) return {.status = denied, .text = "wants a password, and the pool has no auth"};
  logging_in_ = true;
  const Bytes credentials = Bytes::join({settings_.auth->user, " ", settings_.auth->password});
  return {ask, {.bytes = Storage{}.spell("auth", credentials).bytes}};
}

void Codec::encode(pipeline::RequestQueue& unsent, pipeline::RequestQueue& sent, pipeline::Output& output) {
  Request* request = &unsent.pop();
  sent.push(*request);
  if (form_of(*request) >= Form::meta && !speaks_meta_) {
    // An unknown word draws the one ERROR that an unknown command should.
    set_form(*request, Form::meta);
    return output.append("meta\r\n");
  }
  if (form_of(*request) > Form::lifetime) return output.append(spell_lifetime_step(*request));
  if (!is_single_get(*request)) return output.append(request->bytes);

  const std::string_view first = request->bytes;
  output.append(first.substr(0, first.size() - line_end.size()));
  for (std::size_t merged = 1;
       merged < most_merged_gets && !unsent.empty() && unsent.front()->form == request->form; ++merged) {
    request->replies = 0;
    request = &unsent.pop();
    sent.push(*request);
    const std::string_view key = key_of_get(*request);
    output.append(std::string_view(key.data() - 1, key.size() + 1));  // with the space before it
  }
  request->replies = 1;
  output.append(line_end);
}

Codec::Decoded Codec::decode(pipeline::Input& input, Request* oldest, Bytes& /*push*/) {
  for (;;) {
    if (progress_.skipping != 0 && !discard(input, progress_.skipping)) return Decoded::incomplete;
    if (oldest == nullptr) return input.empty() ? Decoded::incomplete : Decoded::garbage;
    const std::string_view rest = input.view().substr(progress_.parsed);
    const Form form = form_of(*oldest);
    if (form != Form::line && form < Form::meta) {
      if (const auto header = parse_value_header(rest)) {
        if (const Step step = read_value(input, *oldest, header->key, header->block_size())) return *step;
        continue;
      }
    }
    const std::size_t newline = rest.find('\n');
    if (newline == std::string_view::npos) {
      return rest.size() > longest_line ? Decoded::garbage : Decoded::incomplete;
    }
    const std::string_view line = rest.substr(0, newline + 1);
    const Step step = form == Form::line   ? read_status(input, *oldest, line)
                      : form >= Form::meta ? read_meta(input, *oldest, line)
                                           : read_end(input, *oldest, line);
    if (step) return *step;
  }
}

Codec::Step Codec::read_value(pipeline::Input& input, Request& request, std::string_view key,
                              std::size_t size) {
  const bool merged = request.replies == 0;
  if (is_single_get(request) && (progress_.outcome || key != key_of_get(request))) {
    return merged ? finish(input, request) : Decoded::garbage;
  }
  if (const Step stop = accept(input, size)) return stop;
  progress_.outcome = Outcome::hit;
  if (merged) return finish(input, request);
  return std::nullopt;
}

// The line that closes a merged get stays in the input until it has answered the last of the requests.
Codec::Step Codec::read_end(pipeline::Input& input, Request& request, std::string_view line) {
  if (line != end_of_values) {
    const auto outcome = outcome_of_error(line);
    if (!outcome) return Decoded::garbage;
    error_ = {*outcome, Bytes::copy(line)};
  }
  if (request.replies == 0) return finish(input, request);
  if (++progress_.ends == request.replies) return finish(input, request, line.size());
  progress_.parsed += line.size();
  return std::nullopt;
}

Codec::Step Codec::read_meta(pipeline::Input& input, Request& request, std::string_view line) {
  const bool fenced = form_of(request) == Form::fenced_meta;
  if (fenced && line == "MN\r\n") {
    progress_.outcome = progress_.outcome.value_or(Outcome::hit);
    return finish(input, request, line.size());
  }
  if (const std::size_t key_end = end_of_raw_key(line, request.key); key_end != 0) {
    const std::string_view rest = input.view().substr(progress_.parsed);
    const std::size_t newline = rest.find('\n', key_end);
    if (newline == std::string_view::npos) {
      return rest.size() > longest_line ? Decoded::garbage : Decoded::incomplete;
    }
    line = rest.substr(0, newline + 1);
  }
  const auto outcome = outcome_of_meta(line);
  if (!outcome || progress_.outcome) return Decoded::garbage;
  if (mentions_lease(line)) request.cacheable = false;

  if (line.starts_with("VA")) {
    const auto size = exact_number<std::uint32_t>(Words(line.substr(3, line.size() - 5)).next());
    if (!size) return Decoded::garbage;
    if (const Step stop = accept(input, line.size() + *size + line_end.size())) return stop;
  } else {
    progress_.over_limit = false;
    progress_.parsed += line.size();
  }
  progress_.outcome = outcome;
  if (fenced) return std::nullopt;
  finish(input, request);
  const bool again =
      form_of(request) >= Form::lifetime && take_next_lifetime_step(request, negates_lifetimes_);
  return again ? Decoded::again : Decoded::reply;
}

Codec::Step Codec::read_status(pipeline::Input& input, Request& request, std::string_view line) {
  progress_ = {.parsed = line.size(), .outcome = outcome_of_status(line)};
  return progress_.outcome ? finish(input, request) : Decoded::garbage;
}

// Adds the next `size` bytes, a line and its value, to the reply; or starts to skip them.
Codec::Step Codec::accept(pipeline::Input& input, std::size_t size) {
  const std::size_t end = progress_.parsed + size;
  if (progress_.over_limit || end > settings_.reply_limit) {
    progress_.over_limit = true;
    progress_.parsed = 0;
    progress_.skipping = end;
    return std::nullopt;
  }
  if (input.size() < end) {
    input.expect(end);
    return Decoded::incomplete;
  }
  if (!opens_with({input.view().data() + end - line_end.size(), line_end.size()}, line_end))
    return Decoded::garbage;
  progress_.parsed = end;
  return std::nullopt;
}

// `trailer` bytes follow the reply and are no part of it. What remains to be skipped still will be.
Codec::Decoded Codec::finish(pipeline::Input& input, Request& request, std::size_t trailer) {
  if (!error_.bytes.empty()) {
    request.reply = std::exchange(error_, {});
  } else if (progress_.over_limit && progress_.outcome) {
    request.reply = proxy_error("the reply is larger than limits.request_size or the memory left");
  } else {
    request.reply.outcome = progress_.outcome.value_or(Outcome::miss);
    request.reply.bytes =
        progress_.parsed == 0 ? Bytes() : input.keep({input.view().data(), progress_.parsed});
  }
  input.drop(progress_.parsed + trailer);
  progress_ = {.skipping = progress_.skipping};
  return Decoded::reply;
}

}  // namespace sluice::memcached
