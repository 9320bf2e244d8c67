#include "proxy/protocol/redis/topology/trip.h"

#include <algorithm>

#include "proxy/protocol/redis/topology/primary.h"
#include "proxy/protocol/redis/topology/pursuit.h"
#include "routing/core/ask.h"

namespace sluice::redis {

Trip::Trip(Primary& primary, routing::Request& request)
    : Place(primary.lines_, request),
      primary_(primary),
      sender_(std::exchange(request.receiver, static_cast<Receiver*>(this))),
      started_(primary.directory().loop().now()) {}

void Trip::start(Primary& primary, routing::Request& request) {
  (new Trip(primary, request))->enter();  // it frees itself in `finish`
}

void Trip::depart() {
  const bool several_keys = request_.key.empty() && primary_.directory().cluster();
  const bool for_replica = request_.replica_allowed && !several_keys && !request_.bytes.empty();
  routing::Server* replica = for_replica && !follows_write() ? primary_.next_replica() : nullptr;
  if (several_keys || replica != nullptr) hold();
  if (replica == nullptr) return send_to_node();
  read_replica(*replica);
}

void Trip::send_to_node() {
  if (!primary_.replaced(request_)) return primary_.node()->send(request_);
  request_.complete(
      primary_.directory().dialect().error("the primary was replaced", routing::Outcome::unreached));
}

Job Trip::read_replica(routing::Server& replica) {
  // A replica is not told that a slot is moving, and takes a key that has left for one that is absent.
  std::optional<routing::Reply> absence;
  if (primary_.directory().cluster()) {
    absence = primary_.directory().dialect().miss(request_);
    if (!absence) co_return send_to_node();
  }
  routing::Request read = request_.duplicate();
  read.lane.replica = true;
  co_await routing::Ask(replica, read);
  if (!read.reply.succeeded() || (absence && read.reply.bytes.view().ends_with(absence->bytes.view()))) {
    started_ = primary_.directory().loop().now();
    co_return send_to_node();
  }
  request_.reply = std::move(read.reply);
  finish();
}

void Trip::receive(routing::Request& request) {
  const Bounce::Kind kind = may_have_bounced(request) ? bounce_of(request).kind : Bounce::Kind::none;
  if (kind == Bounce::Kind::unavailable || request.reply.server_failed()) {
    primary_.outage_started_ = std::min(primary_.outage_started_, primary_.directory().loop().now());
    primary_.directory().doubt();
  } else {
    primary_.outage_started_ = TimePoint::max();
  }
  if (kind == Bounce::Kind::none) return finish();
  bounce();
}

Job Trip::follow_bounce() {
  // After ASK, whatever the node still ran was about other keys of the slot.
  if (const Bounce reason = bounce_of(request_); reason.kind != Bounce::Kind::ask && overtaken()) {
    give_up(request_, reason);
  } else {
    const Pursuit pursuit{primary_.directory(), primary_.name(), started_, primary_.outage_started_, {}};
    const bool served = co_await pursuit.run(request_, primary_.node());
    if (served) primary_.outage_started_ = TimePoint::max();
  }
  finish();
}

void Trip::finish() {
  routing::Request& request = request_;
  request.receiver = sender_;
  delete this;
  request.complete();
}

}  // namespace sluice::redis
