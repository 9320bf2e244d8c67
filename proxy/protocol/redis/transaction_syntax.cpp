#include "proxy/protocol/redis/transaction_syntax.h"

#include <string>

#include "proxy/protocol/redis/resp.h"

namespace sluice::redis {
namespace {

constexpr std::string_view discarded_because = "EXECABORT Transaction discarded because of: ";

}  // namespace

Ending ending_of(std::string_view replies) {
  Ending ending;
  for (Reader reader(replies); !reader.done();) {
    ending.last = reader.value();
    if (ending.cause.empty() && ending.last.starts_with('-')) ending.cause = Reader(ending.last).text();
  }
  if (!ending.last.starts_with('-')) ending.cause = {};
  if (ending.cause.starts_with(discarded_because)) ending.cause.remove_prefix(discarded_because.size());
  return ending;
}

void keep_last_reply(routing::Request& request) {
  const auto [last, cause] = ending_of(request.reply.bytes);
  if (last.starts_with("-EXECABORT")) {
    request.reply = error_reply(std::string(discarded_because).append(cause));
    return;
  }
  if (last.starts_with('-') && request.reply.succeeded()) request.reply.outcome = routing::Outcome::error;
  request.reply.bytes = request.reply.bytes.slice(last);
}

bool committed(const routing::Reply& reply) {
  return reply.bytes.view().starts_with('*') && !reply.bytes.view().starts_with("*-");
}

}  // namespace sluice::redis
