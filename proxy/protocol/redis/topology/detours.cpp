#include "proxy/protocol/redis/topology/detours.h"

#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/transaction_syntax.h"
#include "routing/core/ask.h"

namespace sluice::redis {
namespace {

// It keeps the original's place among its client's requests.
routing::Request stand_in_for(const routing::Request& original) {
  routing::Request request = original.duplicate();
  request.caller = original.caller;
  request.replies = 1;
  request.dropped_replies = 0;
  return request;
}

routing::Reply enclosed_reply(const routing::Reply& replies) {
  Reader reader(replies.bytes);
  reader.value();
  if (reader.done()) return replies;  // the proxy's own error, or the bare script's reply
  std::string_view reply = reader.value();
  if (reply == queued_reply) {
    if (reader.enter() == 0) return error_reply(ending_of(replies.bytes).cause);
    reply = reader.rest();
  }
  return {reply.starts_with('-') ? routing::Outcome::error : routing::Outcome::hit,
          replies.bytes.slice(reply)};
}

}  // namespace

Job send_apart(routing::Route& primary, routing::Request& request) {
  const bool dump = form_of(request) == Form::dump;
  Vector<routing::Request> parts(request.replies + request.dropped_replies, stand_in_for(request));
  Reader commands(request.bytes);
  routing::Together together;
  for (routing::Request& part : parts) {
    part.bytes = request.bytes.slice(commands.value());
    if (dump || &part != &parts.front()) set_form(part, Form::plain);
    together.send(primary, part);
  }
  co_await together.replies();
  routing::Reply& reply = parts.front().reply;
  if (dump) reply.bytes = Bytes::join({reply.bytes, parts.back().reply.bytes});
  request.complete(std::move(reply));
}

Job send_enclosed(routing::Route& primary, routing::Request& script) {
  routing::Request enclosed = stand_in_for(script);
  enclosed.bytes = Bytes::join({multi_command, script.bytes, exec_command});
  enclosed.replies = 3;
  set_form(enclosed, Form::enclosed_script);
  co_await routing::Ask(primary, enclosed);
  script.complete(enclosed_reply(enclosed.reply));
}

void remove_enclosure(routing::Request& enclosed) {
  enclosed.bytes = enclosed.bytes.slice(Reader(enclosed.bytes.view().substr(multi_command.size())).value());
  enclosed.replies = 1;
  set_form(enclosed, Form::script);
}

}  // namespace sluice::redis
