// write_watch: stands on every route whose writes can outdate what some route remembers or waits for.
//
// Writes  raise their key's version when they are sent and again before they are acknowledged, which voids
//         every worker's copy of the key and every fill under way. They then wake its parked readers.
// Reads   pass.
#include "routing/core/ask.h"
#include "routing/core/router.h"
#include "routing/policies/leases.h"
#include "routing/policies/policies.h"

namespace sluice::routing {
namespace {

class WriteWatch final : public Policy {
 public:
  explicit WriteWatch(const Site& site)
      : Policy(site, "write_watch"),
        versions_(host_.shared.versions),
        leases_(site.route.duties.end_leases ? host_.shared.registry.obtain<Leases>("") : nullptr) {}

  void send(Request& request) override {
    if (!request.writes()) return inner_.send(request);
    versions_.raise(request.key_hash);
    if (leases_ && may_remove(request)) leases_->revoke(lease_key(pool_, request), loop_.now());
    send_then(inner_, request, [this](Request& write) { acknowledge(write); });
  }

 private:
  void acknowledge(Request& write) {
    versions_.raise(write.key_hash);
    if (leases_ && write.notice != Notice::before) leases_->end(lease_key(pool_, write));
    write.complete();
  }

  Versions& versions_;
  std::shared_ptr<Leases> leases_;
};

}  // namespace

std::unique_ptr<Policy> make_write_watch(const Site& site) {
  return site.route.duties.raise_versions ? std::make_unique<WriteWatch>(site) : nullptr;
}

}  // namespace sluice::routing
