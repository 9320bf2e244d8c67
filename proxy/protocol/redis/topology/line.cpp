#include "proxy/protocol/redis/topology/line.h"

#include <algorithm>

#include "routing/algorithms/slots.h"
#include "routing/core/versions.h"

namespace sluice::redis {

// The proxy's own requests have no order but that of each key.
Line& Lines::line_for(const routing::Request& request, std::uint64_t key_hash) {
  const std::uint64_t name =
      request.caller == nullptr ? key_hash : request.caller->id * routing::slot_count + request.slot;
  return lines_.try_emplace(name, *this, name).first->second;
}

void Line::wake() {
  if (bounced_ != 0 || !queued_.empty()) lines_.loop_.defer(*this);
}

void Line::release() {
  if (--users_ == 0) lines_.lines_.erase(std::uint64_t{name_});
}

void Line::run_deferred() {
  ++users_;  // the last request may finish in here
  // One write, or all the reads before the next write.
  for (bool more = bounced_ != 0 && away_ == 0; more;) {
    Place& place = departed_.front();
    departed_.pop_front();
    more = !place.writes_ && !departed_.empty() && !departed_.front().writes_;
    ++away_;
    place.pursue();
  }
  while (!queued_.empty() && !queued_.front().held_up()) {
    Place& place = queued_.front();
    queued_.pop_front();
    place.set_out();
  }
  release();
}

template <class Test>
bool Place::any_rival(const Test& test) const {
  return test(line_.all_) && (&own_ == &line_.keyless_ || test(own_) || test(line_.keyless_));
}

template <class Change>
void Place::update_tallies(const Change& change) {
  change(line_.all_);
  change(own_);
}

Place::Place(Lines& lines, const routing::Request& request)
    : key_hash_(routing::hash_key(request.key)),
      line_(lines.line_for(request, key_hash_)),
      own_(request.key.empty() ? line_.keyless_
                               : lines.by_key_.at((key_hash_ + line_.name_) % lines.by_key_.size())),
      number_(++lines.places_),
      writes_(request.writes()) {
  ++line_.users_;
}

Place::~Place() {
  hook_.unlink();
  --line_.away_;
  line_.bounced_ -= bounced_ ? 1 : 0;
  update_tallies([this](Tally& tally) {
    tally.writes -= writes_ ? 1 : 0;
    tally.holders -= holding_ ? 1 : 0;
    tally.holding_writes -= holding_ && writes_ ? 1 : 0;
    if (bounced_ || line_.bounced_ == 0) return;
    tally.last_run = std::max(tally.last_run, number_);
    if (writes_) tally.last_written = std::max(tally.last_written, number_);
  });
  line_.wake();
  line_.release();
}

void Place::enter() {
  if (line_.queued_.empty() && !held_up()) return set_out();
  line_.queued_.push_back(*this);
}

void Place::set_out() {
  line_.departed_.push_back(*this);
  ++line_.away_;
  if (writes_) update_tallies([](Tally& tally) { ++tally.writes; });
  depart();
}

bool Place::held_up() const {
  return line_.bounced_ != 0 || any_rival([this](const Tally& tally) {
           return (writes_ ? tally.holders : tally.holding_writes) != 0;
         });
}

bool Place::follows_write() const {
  return any_rival([](const Tally& tally) { return tally.writes != 0; });
}

void Place::hold() {
  holding_ = true;
  update_tallies([this](Tally& tally) {
    ++tally.holders;
    tally.holding_writes += writes_ ? 1 : 0;
  });
}

void Place::bounce() {
  bounced_ = true;
  ++line_.bounced_;
  --line_.away_;
  line_.wake();
}

bool Place::overtaken() const {
  return any_rival(
      [this](const Tally& tally) { return (writes_ ? tally.last_run : tally.last_written) > number_; });
}

}  // namespace sluice::redis
