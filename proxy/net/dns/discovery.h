// The members of a `discover` pool. One that DNS stops listing keeps its place, as vanished, for the grace.
#pragma once

#include <memory>

#include "proxy/net/dns/resolver.h"
#include "proxy/net/member_sources.h"

namespace sluice::net {

std::unique_ptr<MemberSource> make_discovery(EventLoop& loop, Resolver& resolver, config::Discover settings,
                                             MemberSource::Report report);

}  // namespace sluice::net
