// A lease that all proxies see: a sibling key on the key's own server.
#pragma once

#include <algorithm>

#include "routing/core/ask.h"
#include "routing/core/pool.h"
#include "routing/core/task.h"

namespace sluice::routing {

class FleetLease {
 public:
  // The least life is for servers that count whole seconds, where one second may end at once.
  FleetLease(Pool& pool, Duration life)
      : pool_(pool), dialect_(pool.dialect()), life_(std::max<Duration>(life, 2s)) {}

  // False only when another proxy has it: with the server away, each proxy decides for itself.
  Task<bool> take(const Request& subject) const {
    Request put = dialect_.put(subject, name_of(subject), "1", life_, Condition::if_absent);
    co_await Ask(pool_, put);
    co_return put.reply.outcome != Outcome::miss;
  }

  Task<bool> release(const Request& subject) const {
    Request removal = dialect_.remove(subject, name_of(subject));
    co_await Ask(pool_, removal);
    co_return removal.reply.succeeded();
  }

  // Marks the lease, if there is one. It stays in place, so that no fresh fill can be taken for the stale
  // one.
  Task<bool> revoke(const Request& subject) const {
    Request mark = dialect_.append(subject, name_of(subject), "!");
    co_await Ask(pool_, mark);
    co_return mark.reply.succeeded();
  }

  Task<bool> revoked(const Request& subject) const {
    Request get = dialect_.get(subject, name_of(subject));
    co_await Ask(pool_, get);
    co_return get.reply.outcome == Outcome::hit&& dialect_.value(get.reply).view().ends_with('!');
  }

 private:
  [[nodiscard]] Bytes name_of(const Request& subject) const { return dialect_.sibling("lease", subject.key); }

  Pool& pool_;
  const Dialect& dialect_;
  const Duration life_;
};

}  // namespace sluice::routing
