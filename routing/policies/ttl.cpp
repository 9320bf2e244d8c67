// ttl: gives, caps and spreads expiry times.
//
// Writes  are rewritten. A command that bypassed the policies has its keys' times set once it has run.
// Reads   pass.
#include "routing/policies/ttl.h"

#include "routing/policies/policies.h"

namespace sluice::routing {
namespace {

class Ttl final : public Policy {
 public:
  explicit Ttl(const Site& site) : Policy(site, "ttl"), settings_(*site.route.settings) {}

  void send(Request& request) override {
    if (request.writes() && request.notice != Notice::before) {
      const Bytes asked = request.bytes;
      dialect_.limit_expiry(request, draw_expiry_rule(settings_, loop_));
      if (request.bytes.data() != asked.data()) rewritten_.add();
    }
    inner_.send(request);
  }

 private:
  const config::Route& settings_;
  Counter& rewritten_ = counter("rewritten");
};

}  // namespace

std::unique_ptr<Policy> make_ttl(const Site& site) {
  return site.route.settings->ttl ? std::make_unique<Ttl>(site) : nullptr;
}

}  // namespace sluice::routing
