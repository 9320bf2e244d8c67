#include "routing/policies/leases.h"

#include <algorithm>

namespace sluice::routing {
namespace {

// A key that is never filled parks its readers for one lease in this many.
constexpr int quiet_leases = 20;

}  // namespace

Leases::Lease* Leases::Set::find(std::uint64_t key) {
  auto* found = std::ranges::find(leases, key, &Lease::key);
  return found == leases.end() ? nullptr : found;
}

Leases::Lease* Leases::Set::find_or_add(std::uint64_t key, TimePoint now) {
  if (Lease* found = find(key)) return found;
  Lease& oldest = *std::ranges::min_element(leases, {}, &Lease::needed_until);
  if (oldest.needed_until() > now) return nullptr;
  oldest = {.key = key};
  return &oldest;
}

Leases::Answer Leases::claim(std::uint64_t key, TimePoint now, Duration life) {
  Set& set = set_of(key);
  const std::scoped_lock lock(set.mutex);
  Lease* lease = set.find_or_add(key, now);
  if (lease == nullptr) return {Claim::useless, now};
  if (now < lease->expires) return {Claim::taken, lease->expires};
  if (now < lease->quiet_until) return {Claim::useless, now};
  lease->expires = now + life;
  lease->quiet_until = now + quiet_leases * life;
  return {Claim::granted, lease->expires};
}

bool Leases::running(std::uint64_t key, TimePoint now) {
  Set& set = set_of(key);
  const std::scoped_lock lock(set.mutex);
  const Lease* lease = set.find(key);
  return lease != nullptr && now < lease->expires;
}

void Leases::end(std::uint64_t key) {
  Set& set = set_of(key);
  const std::scoped_lock lock(set.mutex);
  Lease* lease = set.find(key);
  if (lease == nullptr) return;
  lease->expires = lease->quiet_until = {};
  for (Sleeper* sleeper : std::exchange(lease->waiters, {})) sleeper->wake_soon();
}

bool Leases::join(std::uint64_t key, TimePoint now, Sleeper& sleeper) {
  Set& set = set_of(key);
  const std::scoped_lock lock(set.mutex);
  Lease* lease = set.find(key);
  if (lease == nullptr || now >= lease->expires) return false;
  lease->waiters.push_back(&sleeper);
  return true;
}

void Leases::leave(std::uint64_t key, Sleeper& sleeper) {
  Set& set = set_of(key);
  const std::scoped_lock lock(set.mutex);
  if (Lease* lease = set.find(key)) std::erase(lease->waiters, &sleeper);
}

void Leases::expect_fill(std::uint64_t key, TimePoint now, TimePoint until) {
  Set& set = set_of(key);
  const std::scoped_lock lock(set.mutex);
  Lease* lease = set.find_or_add(key, now);
  if (lease == nullptr) return;
  if (now >= lease->fills_until) lease->fills = 0;
  if (lease->fills++ == 0) lease->first_told = now;
  lease->fills_until = std::max(lease->fills_until, until);
}

void Leases::revoke(std::uint64_t key, TimePoint now) {
  Set& set = set_of(key);
  const std::scoped_lock lock(set.mutex);
  Lease* lease = set.find(key);
  if (lease != nullptr && lease->fills != 0 && now < lease->fills_until)
    lease->stale_until = lease->fills_until;
}

Leases::Fill Leases::take_fill(std::uint64_t key, TimePoint now) {
  Set& set = set_of(key);
  const std::scoped_lock lock(set.mutex);
  Lease* lease = set.find(key);
  if (lease == nullptr || lease->fills == 0 || now >= lease->fills_until) return {};
  const Fill fill{now < lease->stale_until, now - lease->first_told};
  if (--lease->fills == 0) lease->stale_until = {};
  return fill;
}

}  // namespace sluice::routing
