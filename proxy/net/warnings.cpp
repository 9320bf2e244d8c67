#include "proxy/net/warnings.h"

#include "config/state_warning.h"
#include "routing/core/log.h"

namespace sluice::net {

void warn_of_unkept_state(const config::Table& table) {
  if (const auto warning = config::state_warning(table)) log::warn("{}", *warning);
}

void warn_of_moved_keys(const routing::Plan& before, const routing::Plan& after) {
  for (const auto& [name, pool] : after.pools) {
    const auto old = before.pools.find(name);
    if (old == before.pools.end() || old->second.states.empty() || fails_over_itself(*pool.settings) ||
        pool.settings->resize_window != 0s ||
        old->second.placement->fingerprint() == pool.placement->fingerprint()) {
      continue;
    }
    log::warn(
        "pool {} has moved keys with no resize_window; their old servers keep the old values, "
        "so empty those before moving the keys back",
        name);
  }
}

void warn_of_fixed_settings(const config::Table& started, const config::Table& next) {
  const auto check = [](bool same, std::string_view key) {
    if (!same) log::warn("the change to {} takes effect only after a restart", key);
  };
  check(started.workers == next.workers, "workers");
  check(started.state_dir == next.state_dir, "state_dir");
  check(started.admin.listen == next.admin.listen, "admin.listen");
}

void warn_of_unreplayed_journals(const config::Table& started) {
  if (routing::Journal::total_bytes() == 0) return;
  log::error("stopping with keys that a server has yet to forget; {}",
             started.state_dir.empty()
                 ? "empty it before it serves again, and set state_dir so that they survive a restart"
                 : "start again with the same state_dir, or empty that server");
}

}  // namespace sluice::net
