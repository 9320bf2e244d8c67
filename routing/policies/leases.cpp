#include "routing/policies/leases.h"

#include <algorithm>

namespace sluice::routing {
namespace {

// A key that is never filled parks its readers for one lease in this many.
constexpr int quiet_leases = 20;

std::uint64_t summary_bit(std::uint64_t key) { return std::uint64_t{1} << (key >> 58); }

}  // namespace

Leases::Lease* Leases::Set::find(std::uint64_t key) {
  auto* found = std::ranges::find(leases, key, &Lease::key);
  return found == leases.end() ? nullptr : found;
}

Leases::Lease* Leases::find_or_add(std::uint64_t key, TimePoint now) {
  Set& set = set_of(key);
  Lease* lease = set.find(key);
  if (lease == nullptr) {
    lease = std::ranges::min_element(set.leases, {}, &Lease::needed_until);
    if (lease->needed_until() > now) return nullptr;
    *lease = {.key = key};
  }
  std::uint64_t summary = 0;
  for (const Lease& kept : set.leases) summary |= summary_bit(kept.key);
  summaries_[key % set_count] = summary;
  return lease;
}

template <class Use>
void Leases::if_leased(std::uint64_t key, Use use) {
  if ((summaries_[key % set_count] & summary_bit(key)) == 0) return;
  Set& set = set_of(key);
  const std::scoped_lock lock(set.mutex);
  if (Lease* lease = set.find(key)) use(*lease);
}

Leases::Answer Leases::claim(std::uint64_t key, TimePoint now, Duration life) {
  const std::scoped_lock lock(set_of(key).mutex);
  Lease* lease = find_or_add(key, now);
  if (lease == nullptr) return {Claim::useless, now};
  if (now < lease->expires) return {Claim::taken, lease->expires};
  if (now < lease->quiet_until) return {Claim::useless, now};
  lease->expires = now + life;
  lease->quiet_until = now + quiet_leases * life;
  return {Claim::granted, lease->expires};
}

bool Leases::running(std::uint64_t key, TimePoint now) {
  bool running = false;
  if_leased(key, [&](const Lease& lease) { running = now < lease.expires; });
  return running;
}

void Leases::end(std::uint64_t key) {
  if_leased(key, [](Lease& lease) {
    lease.expires = lease.quiet_until = {};
    for (Sleeper* sleeper : std::exchange(lease.waiters, {})) sleeper->wake_soon();
  });
}

bool Leases::join(std::uint64_t key, TimePoint now, Sleeper& sleeper) {
  bool joined = false;
  if_leased(key, [&](Lease& lease) {
    joined = now < lease.expires;
    if (joined) lease.waiters.push_back(&sleeper);
  });
  return joined;
}

void Leases::leave(std::uint64_t key, Sleeper& sleeper) {
  if_leased(key, [&](Lease& lease) { std::erase(lease.waiters, &sleeper); });
}

void Leases::expect_fill(std::uint64_t key, TimePoint now, TimePoint until) {
  const std::scoped_lock lock(set_of(key).mutex);
  Lease* lease = find_or_add(key, now);
  if (lease == nullptr) return;
  if (now >= lease->fills_until) lease->fills = 0;
  if (lease->fills++ == 0) lease->first_told = now;
  lease->fills_until = std::max(lease->fills_until, until);
}

void Leases::revoke(std::uint64_t key, TimePoint now) {
  if_leased(key, [&](Lease& lease) {
    if (lease.fills != 0 && now < lease.fills_until) lease.stale_until = lease.fills_until;
  });
}

Leases::Fill Leases::take_fill(std::uint64_t key, TimePoint now) {
  Fill fill;
  if_leased(key, [&](Lease& lease) {
    if (lease.fills == 0 || now >= lease.fills_until) return;
    fill = {now < lease.stale_until, now - lease.first_told};
    if (--lease.fills == 0) lease.stale_until = {};
  });
  return fill;
}

}  // namespace sluice::routing
