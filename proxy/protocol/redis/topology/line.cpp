#include "proxy/protocol/redis/topology/line.h"

#include <algorithm>

#include "routing/algorithms/slots.h"
#include "routing/core/versions.h"

namespace sluice::redis {

void Lines::line_up() {
  while (!loose_.empty()) {
    Place& place = loose_.front();
    loose_.pop_front();
    const std::uint64_t name = place.line_name();
    place.join(lines_.try_emplace(name, *this, name).first->second);
    place.count_departure();
  }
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
    place.count_departure();
    place.depart();
  }
  release();
}

template <class Test>
bool Place::any_rival(const Test& test) const {
  return test(line_->all_) && (own_ == &line_->keyless_ || test(*own_) || test(line_->keyless_));
}

template <class Change>
void Place::update_tallies(const Change& change) {
  change(line_->all_);
  change(*own_);
}

Place::Place(Lines& lines, routing::Request& request)
    : request_(request), lines_(lines), number_(++lines.places_), writes_(request.writes()) {}

Place::~Place() {
  hook_.unlink();
  if (line_ == nullptr) return;
  --line_->away_;
  line_->bounced_ -= bounced_ ? 1 : 0;
  update_tallies([this](Tally& tally) {
    tally.writes -= writes_ ? 1 : 0;
    tally.holders -= holding_ ? 1 : 0;
    tally.holding_writes -= holding_ && writes_ ? 1 : 0;
    if (bounced_ || line_->bounced_ == 0) return;
    tally.last_run = std::max(tally.last_run, number_);
    if (writes_) tally.last_written = std::max(tally.last_written, number_);
  });
  line_->wake();
  line_->release();
}

// The proxy's own requests have no order but that of each key.
std::uint64_t Place::line_name() const {
  if (request_.caller == nullptr) return routing::hash_key(request_.key);
  return request_.caller->id * routing::slot_count + request_.slot;
}

void Place::join(Line& line) {
  line_ = &line;
  ++line.users_;
  const std::size_t share = (routing::hash_key(request_.key) + line.name_) % lines_.by_key_.size();
  own_ = request_.key.empty() ? &line.keyless_ : &lines_.by_key_.at(share);
}

void Place::enter() {
  const auto found = lines_.lines_.empty() ? lines_.lines_.end() : lines_.lines_.find(line_name());
  if (found == lines_.lines_.end()) {
    lines_.loose_.push_back(*this);
  } else {
    join(found->second);
    if (!line_->queued_.empty() || held_up()) return line_->queued_.push_back(*this);
    count_departure();
  }
  depart();
}

void Place::count_departure() {
  line_->departed_.push_back(*this);
  ++line_->away_;
  if (writes_) update_tallies([](Tally& tally) { ++tally.writes; });
}

bool Place::held_up() const {
  return line_->bounced_ != 0 || any_rival([this](const Tally& tally) {
           return (writes_ ? tally.holders : tally.holding_writes) != 0;
         });
}

bool Place::follows_write() {
  lines_.line_up();
  return any_rival([](const Tally& tally) { return tally.writes != 0; });
}

void Place::hold() {
  lines_.line_up();
  holding_ = true;
  update_tallies([this](Tally& tally) {
    ++tally.holders;
    tally.holding_writes += writes_ ? 1 : 0;
  });
}

void Place::bounce() {
  lines_.line_up();
  bounced_ = true;
  ++line_->bounced_;
  --line_->away_;
  line_->wake();
}

bool Place::overtaken() const {
  return any_rival(
      [this](const Tally& tally) { return (writes_ ? tally.last_run : tally.last_written) > number_; });
}

}  // namespace sluice::redis
