#include "routing/core/fill_guard.h"

#include <algorithm>

namespace sluice::routing {

FillGuard::Write::Write(FillGuard& guard, std::uint64_t key) : guard_(guard), key_(key) {
  guard_.keys_.with(key, [&](auto& keys) {
    Activity& activity = keys[key];
    ++activity.writes;
    number_ = ++activity.last_write;
    overtake(activity.flights, false);
  });
}

FillGuard::Write::Write(FillGuard& guard) : guard_(guard) {
  ++guard_.flushes_;
  for (std::size_t shard = 0; shard < KeyTable<Activity>::shard_count; ++shard) {
    guard_.keys_.with(shard, [&](auto& keys) {
      for (auto& [key, activity] : keys) overtake(activity.flights, true);
    });
  }
}

// A cancelled fill leaves the table, so that no later reader joins it.
void FillGuard::Write::overtake(Flights& flights, bool flushing) {
  for (const auto& flight : flights) {
    if (flight->holds_writes) {
      ahead_.push_back(flight);
    } else {
      flight->clear.open();
    }
    flight->cancelled = flight->cancelled || flushing || !flight->holds_writes;
  }
  std::erase_if(flights, [](const auto& flight) { return !flight->holds_writes; });
}

FillGuard::Write::~Write() {
  if (!key_) {
    --guard_.flushes_;
    return;
  }
  guard_.keys_.with(*key_, [&](auto& keys) {
    Activity& activity = keys[*key_];
    --activity.writes;
    for (const auto& flight : activity.flights) {
      if (number_ <= flight->writes_before && --flight->writes_left == 0) flight->clear.open();
    }
    if (activity.idle()) keys.erase(*key_);
  });
}

Task<bool> FillGuard::Write::wait(Loop& loop) const {
  for (const auto& flight : ahead_) {
    const bool ended = co_await flight->done.wait(loop);
    if (!ended) co_return false;
  }
  co_return true;
}

FillGuard::Fill::Fill(FillGuard& guard, std::uint64_t key, std::string name, OnWrite on_write)
    : guard_(guard), key_(key) {
  guard_.keys_.with(key, [&](auto& keys) {
    Activity& activity = keys[key];
    const auto same = std::ranges::find_if(
        activity.flights, [&](const auto& flight) { return flight->name == name && !flight->cancelled; });
    leads_ = same == activity.flights.end();
    flight_ = leads_
                  ? activity.flights.emplace_back(std::allocate_shared<Flight>(memory::Allocator<Flight>()))
                  : *same;
    if (!leads_) return;
    flight_->name = std::move(name);
    flight_->writes_before = activity.last_write;
    flight_->writes_left = activity.writes;
    flight_->holds_writes = on_write == OnWrite::wait;
    flight_->cancelled = guard_.flushes_ != 0;
    if (activity.writes == 0) flight_->clear.open();
  });
}

FillGuard::Fill::~Fill() {
  if (!leads_) return;
  guard_.keys_.with(key_, [&](auto& keys) {
    Activity& activity = keys[key_];
    std::erase(activity.flights, flight_);
    if (activity.idle()) keys.erase(key_);
  });
  flight_->done.open();
}

bool FillGuard::Fill::commit() {
  return guard_.keys_.with(key_, [&](auto& /*keys*/) {
    if (!flight_->cancelled) flight_->holds_writes = true;
    return !flight_->cancelled;
  });
}

}  // namespace sluice::routing
