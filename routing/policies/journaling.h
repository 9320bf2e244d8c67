// Journals a write that a server missed, for the policies that go on without that server.
#pragma once

#include <optional>

#include "routing/core/router.h"

namespace sluice::routing {

class Journaling {
 public:
  Journaling(const Router& router, const Dialect& dialect, Counter& refused)
      : plan_(router.plan()), dialect_(dialect), refused_(refused) {}

  // Makes the pool's connections name themselves, so that they can be fenced.
  static void prepare(const Pool& pool) {
    for (const auto& server : pool.servers()) server->state().journaled = true;
  }

  // Returns the error to give instead of an acknowledgement when the key could not be journaled. A write
  // that `may_have_landed` is past refusing, so it is taken even when the journal is full.
  std::optional<Reply> add(Server& server, const Request& write, bool may_have_landed) const {
    Journal& journal = *server.state().journal;
    const bool room =
        may_have_landed || (journal.size() < plan_.table->limits.journal_keys &&
                            Journal::total_bytes() + write.key.size() < plan_.budget.buffers / 2);
    const Journal::Added added = journal.add(write.lane.database, write.key, room);
    server.recover();
    if (added == Journal::Added::yes) return std::nullopt;
    refused_.add();
    return dialect_.refusal("server " + server.state().address.text() + " is down and its journal " +
                            (added == Journal::Added::full
                                 ? "is full; see limits.journal_keys and limits.memory"
                                 : "cannot be written to state_dir"));
  }

  // As `add`, for a server of any pool. A Cluster or Sentinel pool must take every write itself: a journal
  // is kept for one address, and a promoted replica would bring the old value back.
  std::optional<Reply> go_on_without(const Pool& pool, Server& server, const Request& write,
                                     bool may_have_landed) const {
    if (!fails_over_itself(*pool.plan().settings)) return add(server, write, may_have_landed);
    // The proxy's own store must still be fenced, as no client knows that it may land late.
    if (may_have_landed && write.caller == nullptr && write.kind != Kind::remove) add(server, write, true);
    refused_.add();
    return dialect_.refusal("server " + server.state().address.text() + " of pool " + server.state().pool +
                            " did not take the write, and a Cluster or Sentinel pool cannot be told later");
  }

 private:
  const Plan& plan_;
  const Dialect& dialect_;
  Counter& refused_;
};

}  // namespace sluice::routing
