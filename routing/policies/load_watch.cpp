// load_watch: stands on every route whose writes reach servers that some route fills from an origin.
//
// Writes  cancel their key's loads, wait for those that are being stored, and end a remembered 404.
// Reads   pass.
#include "routing/core/ask.h"
#include "routing/core/router.h"
#include "routing/policies/load_notes.h"
#include "routing/policies/policies.h"
#include "routing/policies/signature.h"

namespace sluice::routing {
namespace {

class LoadWatch final : public Policy {
 public:
  explicit LoadWatch(const Site& site)
      : Policy(site, "load_watch"), notes_(host_.shared.registry.obtain<LoadNotes>("")) {}

  void send(Request& request) override {
    if (!request.writes()) return inner_.send(request);
    write(request);
  }

 private:
  Job write(Request& request) {
    {
      const FillGuard::Write guarded(host_.shared.loading, key_identity(request));
      if (guarded.must_wait()) {
        co_await Gate::turn(request);
        // A loop that is stopping sends nothing more.
        co_await guarded.wait(loop_);
      }
      const bool refreshed = notes_->forget(key_identity(request)) == LoadNote::Kind::refreshed;
      // The first notice forgot any older note, so this refresh may have replaced what the command wrote.
      const bool overwritten = refreshed && request.notice >= Notice::after;
      if (overwritten) Gate::hold(request);
      co_await Ask(inner_, request);
      if (overwritten) {
        Request removal = dialect_.remove(request, request.key);
        co_await Ask(inner_, removal);
        if (!removal.reply.succeeded()) request.reply = removal.reply;
      }
    }
    request.complete();
  }

  std::shared_ptr<LoadNotes> notes_;
};

}  // namespace

std::unique_ptr<Policy> make_load_watch(const Site& site) {
  return site.route.duties.guard_loads ? std::make_unique<LoadWatch>(site) : nullptr;
}

}  // namespace sluice::routing
