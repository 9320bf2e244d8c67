// handover: stands on a route whose writes a new table sends to other places than the old one did.
//
// Workers take up a table at different moments. A request that still follows the old one knows nothing of a
// new owner, replica or fill, and could leave an older value there. So all requests wait until none does.
#include "routing/core/router.h"
#include "routing/core/task.h"
#include "routing/policies/policies.h"

namespace sluice::routing {
namespace {

class Handover final : public Policy {
 public:
  explicit Handover(const Site& site) : Policy(site, "handover"), generation_(site.route.handover) {}

  void send(Request& request) override {
    if (complete()) return inner_.send(request);
    delay(request);
  }

 private:
  bool complete() { return complete_ = complete_ || host_.shared.oldest_generation() >= generation_; }

  Job delay(Request& request) {
    constexpr Duration longest_pause = 16ms;
    delayed_.add();
    co_await Gate::turn(request);
    for (Duration pause = 500us; !complete() && !loop_.stopping();
         pause = std::min(2 * pause, longest_pause)) {
      co_await loop_.sleep(pause);
    }
    inner_.send(request);
  }

  const std::uint64_t generation_;
  bool complete_ = false;
  Counter& delayed_ = counter("delayed");
};

}  // namespace

std::unique_ptr<Policy> make_handover(const Site& site) {
  const bool pending = site.route.handover > site.router.host().shared.oldest_generation();
  return pending ? std::make_unique<Handover>(site) : nullptr;
}

}  // namespace sluice::routing
