// Copies a key from a server that had it before to its owner, without undoing a write.
//
// The fill guard keeps this proxy's copies and writes apart. For other proxies, a write that takes a key from
// a source leaves a mark on the owner, and a copy that arrives to find one is taken back.
#pragma once

#include "routing/policies/journaling.h"
#include "routing/policies/warm_sources.h"

namespace sluice::routing {

class KeyCopier {
 public:
  struct Counters {
    Counter& copied;
    Counter& not_found;
    Counter& source_failed;
    Counter& copy_failed;
    Counter& taken_back;
  };

  KeyCopier(const Site& site, const Journaling& journaling, Counters counters);

  // A miss when no source has the key, and a hit when nothing more can be copied. With any other outcome the
  // key could not be copied, and the text is the reply that says why.
  Task<FillGuard::Result> fetch(const Request& request, const WarmSources::List& sources, bool known_absent);
  // Comes after a write has taken its key from a source, or failed to, and before it is sent to the owner.
  Task<bool> leave_mark(const Request& subject, bool source_missed_it) const;

  // The pool that the key's copies go to: with `replicas`, the one that would run an update.
  [[nodiscard]] Pool& owner_of(const Request& subject) const;
  // On the plainest connection that reaches the key.
  static Request subject_of(const Request& request) {
    return {.key = request.key, .lane = {.database = request.lane.database}, .key_hash = request.key_hash};
  }

 private:
  struct Move {
    Pool& source;
    Pool& owner;
    TimePoint began;
    Request exported;
  };

  Task<Reply> copy(FillGuard::Fill& fill, Request subject, const WarmSources::List& sources,
                   bool known_absent);
  Task<Reply> store(const Move& move, Duration left);
  Task<bool> take_back_if_outdated(const Move& move, const Reply& mark);
  [[nodiscard]] Bytes mark_name(const Request& subject) const {
    return dialect_.sibling("moved", subject.key);
  }

  const Site site_;
  const config::Route& settings_;
  const Dialect& dialect_;
  Host& host_;
  const Journaling& journaling_;
  Counters counters_;
};

}  // namespace sluice::routing
