// read_sharing: on routes with `coalesce` or `near_cache`, identical reads that are queued together make
// one request to the server.
//
// A read joins another only within one turn of the loop. The leader is then written after the follower
// arrived, so its reply is no older than the follower's own would have been.
#include <array>

#include "routing/core/ask.h"
#include "routing/core/router.h"
#include "routing/core/task.h"
#include "routing/policies/policies.h"

namespace sluice::routing {
namespace {

struct SharedRead {
  Request& leader;
  const Route* route;
  std::uint64_t turn;
  std::uint64_t version;
  Vector<Request*> followers;
};

struct RecentRead {
  std::uint64_t key_hash = 0;
  SharedRead* shared = nullptr;
};
using RecentReads = std::array<RecentRead, 512>;

class ReadSharing final : public Policy {
 public:
  explicit ReadSharing(const Site& site)
      : Policy(site, "read_sharing"), recent_(host_.registry.obtain<RecentReads>("")) {}

  void send(Request& request) override {
    if (!request.cacheable) return inner_.send(request);
    RecentRead& recent = (*recent_)[request.key_hash % recent_->size()];
    // Leading has a cost, which a key pays only once it has been seen to recur.
    if (std::exchange(recent.key_hash, request.key_hash) != request.key_hash ||
        Gate::follows_write(request)) {
      return inner_.send(request);
    }
    if (recent.shared != nullptr && may_join(*recent.shared, request)) {
      // A leader that goes in one step is already ahead of whatever this client sends next.
      if (request.reply_may_be_private || Gate::is_held(recent.shared->leader)) Gate::hold(request);
      recent.shared->followers.push_back(&request);
    } else {
      lead(request, recent);
    }
  }

 private:
  [[nodiscard]] bool may_join(const SharedRead& shared, const Request& request) const {
    const Request& leader = shared.leader;
    return shared.turn == loop_.turn() && shared.route == this && leader.lane == request.lane &&
           leader.form == request.form && (leader.wants_original || !request.wants_original) &&
           leader.bytes.view() == request.bytes.view() &&
           shared.version == host_.shared.versions.of(request.key_hash) && router_.settled();
  }

  Job lead(Request& request, RecentRead& recent) {
    SharedRead shared{request, this, loop_.turn(), host_.shared.versions.of(request.key_hash), {}};
    recent.shared = &shared;
    co_await Ask(inner_, request);
    if (recent.shared == &shared) recent.shared = nullptr;
    for (Request* follower : shared.followers) {
      if (request.cacheable) {
        shared_.add();
        follower->complete(request.reply);
      } else {
        inner_.send(*follower);  // the reply turned out to be for the leader alone
      }
    }
    request.complete();
  }

  std::shared_ptr<RecentReads> recent_;
  Counter& shared_ = counter("shared");
};

}  // namespace

std::unique_ptr<Policy> make_read_sharing(const Site& site) {
  const config::Route& route = *site.route.settings;
  return route.coalesce || route.near_cache ? std::make_unique<ReadSharing>(site) : nullptr;
}

}  // namespace sluice::routing
