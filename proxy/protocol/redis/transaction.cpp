#include "proxy/protocol/redis/transaction.h"

#include <algorithm>

#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/topology/bounce.h"
#include "proxy/protocol/redis/transaction_syntax.h"
#include "routing/core/ask.h"

namespace sluice::redis {
namespace {

bool can_be_queued(const Command& command) {
  switch (command.routing) {
    case Routing::key:
    case Routing::keys:
    case Routing::split:
    case Routing::blocking:
    case Routing::publish: return true;
    default:
      return command.name == "PING" || command.name == "ECHO" || command.name == "TIME" ||
             command.name == "UNWATCH";
  }
}

// Brings a watching connection to the database and protocol that its client has chosen since. That takes
// a round trip of its own, or `request` would run in the old database if the server refused. When this is
// false, the request has its reply.
Task<bool> switch_lane(PrivateLink& link, routing::Request& request) {
  const routing::Lane lane = request.lane;
  Vector<Bytes> commands;
  if (link.lane.resp3 != lane.resp3) commands.push_back(encode_command({"HELLO", lane.resp3 ? "3" : "2"}));
  if (link.lane.database != lane.database)
    commands.push_back(encode_command({"SELECT", std::to_string(lane.database)}));
  for (const Bytes& command : commands) {
    routing::Request change{.bytes = command};
    co_await routing::Ask(*link.connection, change);
    if (change.reply.succeeded()) continue;
    link.spent = true;
    request.reply = std::move(change.reply);
    co_return false;
  }
  link.lane = lane;
  co_return true;
}

// The way of a watched transaction to its server. The link may be lost at any time before that is sent,
// and would then connect anew with nothing watched.
class WhileWatching final : public routing::Route {
 public:
  explicit WhileWatching(PrivateLink& link) : link_(link) {}

  void send(routing::Request& request) override {
    if (link_.spent) return request.complete(literal_reply(null_array(request.lane)));
    link_.connection->send(request);
  }

 private:
  PrivateLink& link_;
};

// The watched keys have moved, or their server is no longer a primary. Nothing has run.
bool lost_watch(const PrivateLink& link, const routing::Request& request) {
  return link.spent && !request.reply.server_failed() && bounce_of(request);
}

}  // namespace

bool Transaction::takes(const Command& command) const {
  if (!open_) return false;
  if (command.routing == Routing::transaction) return command.name == "UNWATCH";
  return command.name != "QUIT" && command.name != "RESET";
}

bool Transaction::keep(Kept& kept, std::size_t bytes, std::size_t words) {
  if (kept.bytes + bytes > client_.request_limit() || kept.words + words > session_.most_words())
    return false;
  kept.bytes += bytes;
  kept.words += words;
  client_.caller().kept_bytes += bytes;
  return true;
}

void Transaction::queue(Call& call, const Command& command, std::size_t words) {
  if (!can_be_queued(command)) {
    spoil();
    return call.complete(proxy_error(std::string(command.name) + " cannot be part of a transaction"));
  }
  // The command may share a far larger read buffer, which must neither be pinned nor count against it.
  const std::size_t own_footprint = memory::rounded(call.bytes.size() + Bytes::overhead);
  if (!keep(queued_size_, own_footprint + sizeof(QueuedCommand), words)) {
    spoil();
    return call.complete(
        proxy_error("the transaction is larger than limits.request_size or limits.memory allows"));
  }
  // A declared command's name belongs to a table, which a reload may replace before EXEC.
  queued_.push_back({call.bytes.footprint() > own_footprint ? Bytes::copy(call.bytes) : call.bytes, command});
  queued_.back().command.name = find_command(command.name) == nullptr ? "" : command.name;
  call.complete(literal_reply(queued_reply));
}

Vector<QueuedCommand> Transaction::take_queued() {
  release(queued_size_);
  open_ = spoiled_ = false;
  return std::exchange(queued_, {});
}

std::shared_ptr<PrivateLink> Transaction::take_watch() {
  release(watched_size_);
  watched_keys_ = Vector<Bytes>();
  return std::exchange(watch_, nullptr);
}

void Transaction::control(Call& call, const Command& command) {
  const std::string_view name = command.name;
  if (name == "MULTI") {
    call.complete(std::exchange(open_, true) ? error_reply("ERR MULTI calls can not be nested") : ok_reply());
  } else if (name == "WATCH" && open_) {
    call.complete(error_reply("ERR WATCH inside MULTI is not allowed"));
  } else if (name == "WATCH") {
    watch(call);
  } else if (name == "UNWATCH") {
    unwatch(call, ok_reply());
  } else if (!open_) {
    call.complete(error_reply("ERR " + std::string(name) + " without MULTI"));
  } else if (name == "EXEC" && !spoiled_) {
    execute(call);
  } else {
    take_queued();
    unwatch(call, name == "DISCARD"
                      ? ok_reply()
                      : error_reply("EXECABORT Transaction discarded because of previous errors."));
  }
}

Job Transaction::watch(Call& call) {
  co_await client_.barrier(call);
  const auto words = arguments_of(call.bytes);
  Footprint footprint(call.lane);
  std::optional<routing::Reply> refusal =
      footprint.add_command(client_.routes(), *find_command("WATCH"), call.bytes, words);
  if (!refusal && watch_ && watch_->server != footprint.shard().server) {
    // If it is the earlier keys that have moved, EXEC will fail as if they had changed.
    watch_failed_ = true;
    const bool moved = !footprint.add_key(client_.routes(), watched_keys_.front(), false);
    co_return call.complete(moved ? ok_reply() : cross_shard_error());
  }
  if (!refusal && !keep(watched_size_, call.bytes.size() + words.size() * sizeof(Bytes), words.size())) {
    refusal = proxy_error("more keys are watched than limits.request_size or limits.memory allows");
  }
  if (refusal) {
    call.reply = *std::move(refusal);
  } else {
    call.counters = footprint.counters(client_.routes());
    if (!watch_) watch_ = session_.links.to(*footprint.shard().server, call.lane);
    for (const auto key : std::span(words).subspan(1)) watched_keys_.push_back(Bytes::copy(key));
    const bool switched = co_await switch_lane(*watch_, call);
    if (switched) co_await footprint.run(client_, *watch_->connection, call);
    if (lost_watch(*watch_, call)) call.reply = ok_reply();
    watch_->spent = watch_->spent || !call.reply.succeeded();
  }
  // A client that has pipelined its EXEC must not find it run unguarded.
  watch_failed_ = watch_failed_ || !call.reply.succeeded();
  call.complete();
}

Job Transaction::unwatch(Call& call, routing::Reply reply) {
  watch_failed_ = false;
  if (const auto link = take_watch(); link && !link->spent) {
    co_await client_.barrier(call);
    routing::Request request{.bytes = encode_command({"UNWATCH"})};
    co_await routing::Ask(*link->connection, request);
    link->spent = link->spent || !request.reply.succeeded();
  }
  call.complete(std::move(reply));
}

Job Transaction::execute(Call& call) {
  const Vector<QueuedCommand> commands = take_queued();
  const bool watched = watching();
  if (watched || !client_.routes().plain()) co_await client_.barrier(call);
  // As if a watched key had changed, which for all we know it has.
  if (watch_failed_ || (watch_ && watch_->spent)) {
    unwatch(call, literal_reply(null_array(call.lane)));
    co_return;
  }
  TransactionPlan plan(client_.routes(), call.lane);
  const std::optional<routing::Reply> refusal = plan.build(commands, watched_keys_);
  if (refusal || (watch_ && plan.parts().front().footprint.shard().server != watch_->server)) {
    unwatch(call, refusal.value_or(literal_reply(null_array(call.lane))));
    co_return;
  }
  call.counters = plan.parts().front().footprint.counters(client_.routes());
  const std::shared_ptr<PrivateLink> link = take_watch();
  routing::Reply reply = co_await run(plan, link.get());
  call.complete(std::move(reply));
}

Task<routing::Reply> Transaction::run(TransactionPlan& plan, PrivateLink* watch) {
  std::span<TransactionPlan::Part> parts = plan.parts();
  // The watched server goes first, and decides whether the others go at all.
  if (watch != nullptr) {
    routing::Request& request = parts.front().request;
    const bool switched = co_await switch_lane(*watch, request);
    if (!switched) co_return request.reply;
    WhileWatching route(*watch);
    co_await parts.front().footprint.run(client_, route, request);
    if (lost_watch(*watch, request)) co_return literal_reply(null_array(request.lane));
    watch->spent = watch->spent || !request.reply.succeeded();
    keep_last_reply(request);
    if (!committed(request.reply)) co_return request.reply;
    parts = parts.subspan(1);
  }
  Vector<Task<bool>> running;
  running.reserve(parts.size());
  for (auto& part : parts)
    running.push_back(part.footprint.run(client_, *part.footprint.shard().server, part.request));
  for (auto& task : running) co_await task;
  for (auto& part : parts) keep_last_reply(part.request);
  if (plan.parts().size() > 1) {
    std::size_t size = 0;
    for (const auto& part : plan.parts()) size += part.request.reply.bytes.size();
    // A builder that doubles holds up to three times its content.
    if (auto refusal = client_.refuse_merge(3 * size)) co_return *refusal;
  }
  co_return plan.merge();
}

}  // namespace sluice::redis
