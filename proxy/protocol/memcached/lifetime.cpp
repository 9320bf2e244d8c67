#include "proxy/protocol/memcached/lifetime.h"

#include <chrono>
#include <cstdlib>

#include "proxy/protocol/memcached/keys.h"
#include "proxy/protocol/memcached/syntax.h"

namespace sluice::memcached {
namespace {

constexpr std::int64_t never_expires = -1;

// Zero when the reply does not say, as after a stale item's lease was returned.
std::int64_t seconds_left(std::string_view hit) {
  // The key that `me` echoes may hold anything, so the search is from the right.
  const std::string_view label = hit.starts_with("ME") ? " exp=" : " t";
  const std::size_t start = hit.rfind(label);
  if (start == std::string_view::npos) return 0;
  return exact_number<std::int64_t>(Words(hit.substr(start + label.size())).next()).value_or(0);
}

}  // namespace

Command spell_lifetime_question(std::string_view key) {
  const WireKey name(key);
  return {Bytes::join({"me ", name.word(), name.flag(), line_end}), Form::lifetime};
}

Bytes spell_lifetime_step(const routing::Request& request) {
  const std::string_view question = request.bytes;
  const std::string_view key_and_flag = question.substr(2, question.size() - 2 - line_end.size());
  if (form_of(request) == Form::lifetime_check) return Bytes::join({"mg", key_and_flag, " u t c\r\n"});
  BytesBuilder line;
  line << "md" << key_and_flag << " I C" << parse_item(request.reply.bytes).token << line_end;
  return line.finish();
}

bool take_next_lifetime_step(routing::Request& request, bool server_negates) {
  const std::string_view reply = request.reply.bytes;
  const Form done = form_of(request);
  Form next = Form::lifetime;
  if (done == Form::lifetime && server_negates && seconds_left(reply) == never_expires) {
    next = Form::lifetime_check;
  } else if (done == Form::lifetime_check && reply.ends_with(" W\r\n")) {
    next = Form::lease_return;
  } else if (done == Form::lease_return && reply.starts_with("EX")) {
    request.reply.outcome = routing::Outcome::hit;  // it was rewritten meanwhile, so it is not absent
  }
  set_form(request, next);
  return next != Form::lifetime;
}

Duration read_lifetime(std::string_view hit) {
  const std::int64_t left = seconds_left(hit);
  if (left == never_expires) return Duration::max();
  // The server's clock ticks once a second, and may be about to.
  return std::chrono::seconds(std::max<std::int64_t>(std::abs(left) - 1, 0));
}

}  // namespace sluice::memcached
