#include "proxy/protocol/redis/topology/watch.h"

#include <algorithm>
#include <limits>

#include "proxy/protocol/redis/resp.h"
#include "routing/core/ask.h"
#include "routing/core/log.h"

namespace sluice::redis {

std::shared_ptr<Watch> Watch::start(routing::Host& host, const config::Pool& pool, Report report) {
  auto watch = (pool.sentinel ? make_sentinel_watch : make_cluster_watch)(host, pool, std::move(report));
  watch->run();
  return watch;
}

Watch::Watch(routing::Host& host, config::Pool pool, Report report)
    : host_(host), pool_(std::move(pool)), report_(std::move(report)) {}

Job Watch::run() {
  constexpr Duration between_ticks = 50ms;
  const auto self = shared_from_this();
  const auto doubt = host_.shared.registry.obtain<Doubt>(pool_.name);
  while (!stopped_ && !host_.loop.stopping()) {
    tick(doubt->raised.exchange(false));
    co_await host_.loop.sleep(between_ticks);
  }
}

Task<bool> Watch::ask(Informant& informant, routing::Request& request,
                      const std::optional<config::Auth>& auth, routing::PushListener* listener) {
  constexpr Duration rest_after_failure = 500ms;
  // These connections stand apart from those that serve requests, and are never marked down.
  config::Pool settings = pool_;
  settings.name += "\nwatch";
  settings.auth = auth;
  settings.health.failures = std::numeric_limits<std::uint32_t>::max();
  const auto journal = std::make_shared<routing::Journal>([] { return nullptr; });
  ServerPointer server = host_.server(
      settings,
      std::make_shared<routing::ServerState>(pool_.name, informant.address, journal, host_.shared.workers));
  if (server != informant.server) {
    informant.connection = server->open_private(request.lane, listener);
    informant.server = std::move(server);
  }
  informant.free_at = TimePoint::max();
  co_await routing::Ask(*informant.connection, request);
  const bool answered = !request.reply.server_failed() && !host_.loop.stopping();
  informant.free_at = now() + (answered ? Duration() : rest_after_failure);
  co_return answered;
}

void Watch::complain(Informant& informant, std::string complaint) const {
  if (complaint == informant.last_complaint) return;
  log::warn("server {} of pool {} {}", informant.address.text(), pool_.name, complaint);
  informant.last_complaint = std::move(complaint);
}

void Watch::report(routing::Membership membership) {
  if (stopped_ || membership == reported_) return;
  if (membership.members != reported_.members) {
    std::string listed;
    for (const config::Server& member : membership.members) {
      listed += (listed.empty() ? "" : ", ") + (member.name.empty() ? "" : member.name + " at ");
      listed += log::printable(member.address.text());
    }
    log::info("the primaries of pool {} are {}", pool_.name, listed);
  }
  reported_ = std::move(membership);
  report_(reported_);
}

bool has_any_flag(std::string_view flags, std::initializer_list<std::string_view> wanted) {
  const auto present = pieces_of(flags, ',');
  return std::ranges::find_first_of(present, wanted) != present.end();
}

}  // namespace sluice::redis
