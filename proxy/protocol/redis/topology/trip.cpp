#include "proxy/protocol/redis/topology/trip.h"

#include <algorithm>

#include "proxy/protocol/redis/topology/primary.h"
#include "proxy/protocol/redis/topology/pursuit.h"
#include "routing/core/ask.h"

namespace sluice::redis {

Trip::Trip(Primary& primary, Line& line, routing::Request& request)
    : primary_(primary),
      line_(line),
      request_(request),
      sender_(std::exchange(request.receiver, static_cast<Receiver*>(this))),
      started_(primary.directory().loop().now()) {
  line.trips.push_back(*this);
  line.writes += request.writes() ? 1 : 0;
}

void Trip::start(Primary& primary, Line& line, routing::Request& request) {
  auto* trip = new Trip(primary, line, request);  // it frees itself in `finish`
  if (line.holding != 0 && trip->is_behind(true)) return trip->set_holding(true);
  trip->depart();
}

void Trip::depart() {
  const bool several_keys = request_.key.empty() && primary_.directory().cluster();
  const bool for_replica = request_.replica_allowed && !several_keys && !request_.bytes.empty();
  routing::Server* replica = for_replica && !is_behind(false) ? primary_.next_replica() : nullptr;
  set_holding(several_keys || replica != nullptr);
  if (replica == nullptr) return send_to_node();
  read_replica(*replica);
}

void Trip::send_to_node() {
  stage_ = Stage::sent;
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
  stage_ = Stage::elsewhere;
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
  const Bounce::Kind bounce = may_have_bounced(request) ? bounce_of(request).kind : Bounce::Kind::none;
  routing::Loop& loop = primary_.directory().loop();
  if (bounce == Bounce::Kind::unavailable || request.reply.server_failed()) {
    primary_.outage_started_ = std::min(primary_.outage_started_, loop.now());
    primary_.directory().doubt();
  } else {
    primary_.outage_started_ = TimePoint::max();
  }
  if (bounce == Bounce::Kind::none) return finish();
  stage_ = Stage::bounced;
  set_holding(true);
  wake_others();
  loop.defer(*this);
}

void Trip::run_deferred() {
  if (stage_ == Stage::queued && !is_behind(true)) {
    wake_others();
    depart();
  } else if (stage_ == Stage::bounced && !is_behind(false) && !is_followed()) {
    pursue();
  }
}

Job Trip::pursue() {
  stage_ = Stage::elsewhere;
  // After ASK, whatever the node still ran was about other keys of the slot.
  if (const Bounce bounce = bounce_of(request_); overtaken_ && bounce.kind != Bounce::Kind::ask) {
    give_up(request_, bounce);
  } else {
    const Pursuit pursuit{primary_.directory(), primary_.name(), started_, primary_.outage_started_, {}};
    const bool served = co_await pursuit.run(request_, primary_.node());
    if (served) primary_.outage_started_ = TimePoint::max();
  }
  finish();
}

void Trip::finish() {
  set_holding(false);
  if (line_.holding != 0 && line_.writes != 0) {
    for (auto earlier = line_.trips.begin(); &*earlier != this; ++earlier) {
      if (earlier->stage_ == Stage::bounced && conflicts_with(*earlier)) earlier->overtaken_ = true;
    }
    wake_others();
  }
  line_.writes -= request_.writes() ? 1 : 0;
  routing::Request& request = request_;
  request.receiver = sender_;
  delete this;
  request.complete();
}

// A request with no key may touch any key of its slot.
bool Trip::conflicts_with(const Trip& other) const {
  const routing::Request& left = request_;
  const routing::Request& right = other.request_;
  return left.caller == right.caller && left.slot == right.slot && (left.writes() || right.writes()) &&
         (left.key.empty() || right.key.empty() || left.key.view() == right.key.view());
}

bool Trip::is_behind(bool only_holders) const {
  if (line_.writes == 0) return false;
  for (auto other = line_.trips.iterator_to(*this); other != line_.trips.cbegin();) {
    --other;
    if ((other->holding_ || !only_holders) && conflicts_with(*other)) return true;
  }
  return false;
}

// Whether a later request is still with the node, which may yet run it.
bool Trip::is_followed() const {
  if (line_.writes == 0) return false;
  return std::any_of(std::next(line_.trips.iterator_to(*this)), line_.trips.cend(),
                     [&](const Trip& other) { return other.stage_ == Stage::sent && conflicts_with(other); });
}

void Trip::set_holding(bool holding) {
  if (std::exchange(holding_, holding) != holding) line_.holding += holding ? 1U : -1U;
}

// They look again at the end of the turn, oldest first.
void Trip::wake_others() {
  if (line_.writes == 0) return;
  for (Trip& other : line_.trips) {
    const bool waiting = other.stage_ == Stage::queued || other.stage_ == Stage::bounced;
    if (waiting && &other != this && conflicts_with(other)) primary_.directory().loop().defer(other);
  }
}

}  // namespace sluice::redis
