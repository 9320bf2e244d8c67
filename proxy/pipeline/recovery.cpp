#include "proxy/pipeline/recovery.h"

#include <algorithm>

#include "proxy/pipeline/backend.h"
#include "proxy/pipeline/worker.h"
#include "routing/core/ask.h"
#include "routing/core/log.h"

namespace sluice::pipeline {
namespace {

using routing::Ask;
using routing::Request;

constexpr std::size_t replay_batch = 1000;
// Keys that are rewritten all the time would hold a replay up for ever. After these passes the server
// comes back without them; they stay away from it, one by one, until a later pass has deleted them.
constexpr int passes_while_down = 3;
constexpr Duration pause_while_up = 20ms;
// For a server that cannot be told to end a connection: how long it gets, once it answers again, to work
// through what it had already received on that connection.
constexpr Duration settling_time = 200ms;

Task<bool> probe(Backend& backend) {
  Request request = backend.protocol().probe();
  co_await Ask(backend.connection({}), request);
  co_return !request.reply.server_failed();
}

Task<bool> fence(Backend& backend) {
  routing::Journal& journal = *backend.state().journal;
  const std::vector<std::string> abandoned = journal.abandoned();
  bool all_ended = true;
  for (const std::string& name : abandoned) {
    std::optional<Request> kill = backend.protocol().fence(name);
    if (kill) co_await Ask(backend.connection({}), *kill);
    if (kill && kill->reply.server_failed()) co_return false;
    all_ended = all_ended && kill && kill->reply.succeeded();
  }
  if (!all_ended && journal.draining != 0) co_return false;
  if (!all_ended) co_await backend.worker().loop.sleep(settling_time);
  journal.forget_abandoned(abandoned);
  co_return true;
}

Task<bool> remove_keys(Backend& backend, const std::vector<const routing::JournalKey*>& keys) {
  Vector<Request> removals;
  removals.reserve(keys.size());
  routing::Together together;
  for (const routing::JournalKey* key : keys) {
    const Request subject{.key = Bytes::copy(key->name), .lane = {.database = key->database}};
    removals.push_back(backend.protocol().dialect().remove(subject, key->name));
    together.send(backend.connection(subject.lane), removals.back());
  }
  co_await together.replies();
  const auto failed =
      std::ranges::find_if(removals, [](const auto& sent) { return !sent.reply.succeeded(); });
  if (failed == removals.end()) co_return true;
  if (!failed->reply.server_failed() && !backend.worker().loop.stopping() && backend.worker().may_warn()) {
    log::error("server {} refuses to delete a journaled key: {}", backend.state().address.text(),
               log::printable(failed->reply.bytes));
  }
  co_return false;
}

// One pass over the keys that the journal holds now.
Task<bool> replay(Backend& backend) {
  routing::ServerState& state = backend.state();
  routing::Journal& journal = *state.journal;
  for (std::size_t left = journal.size(); left != 0; left -= std::min(left, replay_batch)) {
    // The batch is taken first, so that the fence covers every write that put a key in it.
    const auto batch = journal.start_replay(replay_batch);
    bool deleted = co_await fence(backend);
    if (deleted) deleted = co_await remove_keys(backend, batch);
    journal.finish_replay(batch, deleted, state.health.up());
    if (!deleted) co_return false;
    state.counters[backend.worker().index].replayed_keys.add(batch.size());
  }
  journal.compact();
  co_return true;
}

Task<bool> try_to_restore(Backend& backend) {
  routing::ServerState& state = backend.state();
  bool ready = false;
  if (!state.vanished) ready = co_await probe(backend);
  for (int pass = 0; ready && pass < passes_while_down && state.journal->size() != 0; ++pass) {
    ready = co_await replay(backend);
    if (state.health.up()) break;
  }
  if (!ready || state.health.up()) co_return ready;
  // Before, for those who see the server up at once; after, for those who did not yet.
  state.journal->next_epoch();
  state.health.restore(backend.worker().loop.now());
  state.journal->next_epoch();
  if (state.vanished) {  // since the probe
    state.health.take_down();
    co_return false;
  }
  log::info("server {} of pool {} is up", state.address.text(), state.pool);
  co_return true;
}

}  // namespace

Job run_recovery(std::shared_ptr<Backend> backend) {  // NOLINT(performance-unnecessary-value-param)
  routing::ServerState& state = backend->state();
  routing::Loop& loop = backend->worker().loop;
  bool succeeded = true;
  while (state.needs_recovery() && backend->listed() && !loop.stopping()) {
    const bool hurry = state.health.up() && succeeded;
    co_await loop.sleep(hurry ? pause_while_up
                              : state.health.probe_delay(backend->health_settings(), loop.random_fraction()));
    succeeded = co_await try_to_restore(*backend);
  }
  state.recovering = false;
  // This may be the last owner, and a connection of the backend's may be the caller.
  loop.post([last_owner = std::move(backend)] {});
}

}  // namespace sluice::pipeline
