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
  co_return !request.reply.server_failed() && !backend.worker().loop.stopping();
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

using JournalKeys = std::vector<const routing::JournalKey*>;

// From best to worst. A key that the server refuses to delete stays away from it, but the rest need not.
enum class Replayed : std::uint8_t { wholly, with_refusals, server_failed };

Task<Replayed> remove_keys(Backend& backend, const JournalKeys& keys) {
  Vector<Request> removals;
  removals.reserve(keys.size());
  routing::Together together;
  for (const routing::JournalKey* key : keys) {
    const Request subject{.key = Bytes::copy(key->name), .lane = {.database = key->database}};
    removals.push_back(backend.protocol().dialect().remove(subject, key->name));
    together.send(backend.connection(subject.lane), removals.back());
  }
  co_await together.replies();
  Replayed result = Replayed::wholly;
  JournalKeys removed;
  JournalKeys kept;
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const routing::Reply& reply = removals[index].reply;
    const bool gone = reply.succeeded() || backend.connection(removals[index].lane).database_missing();
    (gone ? removed : kept).push_back(keys[index]);
    if (gone) continue;
    if (reply.server_failed() || backend.worker().loop.stopping()) {
      result = Replayed::server_failed;
    } else if (result == Replayed::wholly) {
      result = Replayed::with_refusals;
      if (backend.worker().may_warn()) {
        log::error("server {} refuses to delete a journaled key: {}", backend.state().address.text(),
                   log::printable(reply.bytes));
      }
    }
  }
  routing::ServerState& state = backend.state();
  state.journal->finish_replay(removed, true, state.health.up());
  state.journal->finish_replay(kept, false, state.health.up());
  state.counters[backend.worker().index].replayed_keys.add(removed.size());
  co_return result;
}

// One pass over the keys that the journal holds now.
Task<Replayed> replay(Backend& backend) {
  routing::ServerState& state = backend.state();
  routing::Journal& journal = *state.journal;
  Replayed result = Replayed::wholly;
  for (std::size_t left = journal.size(); left != 0; left -= std::min(left, replay_batch)) {
    // The batch is taken first, so that the fence covers every write that put a key in it.
    const auto batch = journal.start_replay(replay_batch);
    const bool fenced = co_await fence(backend);
    if (!fenced) {
      journal.finish_replay(batch, false, state.health.up());
      co_return Replayed::server_failed;
    }
    const Replayed part = co_await remove_keys(backend, batch);
    if (part == Replayed::server_failed) co_return part;
    result = std::max(result, part);
  }
  journal.compact();
  co_return result;
}

// False when the next try should wait.
Task<bool> try_to_restore(Backend& backend) {
  routing::ServerState& state = backend.state();
  bool ready = false;
  if (!state.vanished) ready = co_await probe(backend);
  Replayed replayed = ready ? Replayed::wholly : Replayed::server_failed;
  for (int pass = 0; replayed == Replayed::wholly && pass < passes_while_down && state.journal->size() != 0;
       ++pass) {
    replayed = co_await replay(backend);
    if (state.health.up()) break;
  }
  if (replayed == Replayed::server_failed || state.health.up()) co_return replayed == Replayed::wholly;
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

Job run_recovery(std::shared_ptr<Backend> backend) {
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
