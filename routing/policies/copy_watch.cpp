// copy_watch: stands on every route that writes to servers which may hold hot-key copies.
//
// Writes  are followed at once by a read of the key's marker. If it is there, or cannot be read, or this
//         proxy reads the key's copies (a marker can be evicted), they are removed before the write is
//         acknowledged.
// Reads   pass.
#include "routing/core/ask.h"
#include "routing/policies/copy_keeper.h"
#include "routing/policies/policies.h"
#include "routing/policies/signature.h"

namespace sluice::routing {
namespace {

class CopyWatch final : public Policy {
 public:
  explicit CopyWatch(const Site& site)
      : Policy(site, "hot_keys"), keeper_(host_, pool_, *site.route.duties.copies) {}

  void send(Request& request) override {
    if (!request.writes() || request.notice == Notice::before) return inner_.send(request);
    write(request);
  }

 private:
  Job write(Request& request) {
    Request marker = keeper_.ask_marker(request);
    Together together;
    together.send(inner_, request);
    together.send(pool_, marker);
    co_await together.replies();
    if (marker.reply.outcome != Outcome::miss || keeper_.ledger().has_readers(key_identity(request))) {
      removals_.add();
      co_await keeper_.remove_all(request);
    }
    request.complete();
  }

  CopyKeeper keeper_;
  Counter& removals_ = counter("copies_removed");
};

}  // namespace

std::unique_ptr<Policy> make_copy_watch(const Site& site) {
  return site.route.duties.copies ? std::make_unique<CopyWatch>(site) : nullptr;
}

}  // namespace sluice::routing
