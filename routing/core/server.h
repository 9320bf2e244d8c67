// A server: what the workers share of it, and one worker's way to it.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "config/table.h"
#include "routing/algorithms/health.h"
#include "routing/core/journal.h"
#include "routing/core/request.h"
#include "routing/core/stats.h"

namespace sluice::routing {

// Belongs to a pool's name and an address, not to a table, so it survives reloads.
struct ServerState {
  ServerState(std::string pool_name, config::Address where, std::shared_ptr<Journal> keys,
              std::size_t workers)
      : pool(std::move(pool_name)), address(std::move(where)), journal(std::move(keys)), counters(workers) {}

  // Whether the server may be asked about this request's key.
  [[nodiscard]] bool admits(const Request& request) const {
    return health.up() && !has_outdated(request.key, request.lane);
  }
  [[nodiscard]] bool has_outdated(std::string_view key, Lane lane) const {
    return journal->size() != 0 && journal->holds(lane.database, key);
  }
  // "server ADDRESS `what`", for a client's error.
  [[nodiscard]] std::string describe(std::string_view what) const {
    return "server " + address.text() + ' ' + std::string(what);
  }
  void set_vanished(bool is_vanished) {
    vanished = is_vanished;
    if (is_vanished) health.take_down();
  }
  [[nodiscard]] bool needs_recovery() const { return !health.up() || journal->size() != 0; }

  const std::string pool;
  const config::Address address;
  const std::shared_ptr<Journal> journal;  // one per address, whichever pools list it
  Health health;
  std::atomic<bool> recovering{false};             // some worker is probing or replaying
  std::atomic<bool> journaled{false};              // some route journals its keys
  std::atomic<bool> vanished{false};               // discovery no longer lists it, so it stays down
  std::atomic<std::size_t> logged_failure{0};      // a hash of its reason, so that it is logged once
  std::atomic<std::uint16_t> highest_database{0};  // that it is known to have
  PerWorker<ServerCounters> counters;
};

inline constexpr std::string_view outdated_key = "has yet to forget an old value of this key";

// Hears what a server sends unasked.
class PushListener {
 public:
  virtual void on_push(Bytes message) = 0;
  // The connection ended, and with it whatever the server remembered of it.
  virtual void on_connection_lost() = 0;

 protected:
  ~PushListener() = default;
};

// A connection for one user alone. Destroying it fails the requests still on it. It may outlive the table.
class PrivateConnection : public Route {
 public:
  // Tells the server that nothing more will come, which ends a blocked command as a client's leaving does.
  virtual void hang_up() = 0;
  // Whether what waits here is still served now that its key belongs to `server`, as within a Cluster.
  [[nodiscard]] virtual bool leads_to(const Server& /*server*/) const { return false; }
};

// `send` uses the connections that all of a worker's clients share. A request that the state does not
// admit is answered at once, as unreached.
class Server : public Route {
 public:
  [[nodiscard]] ServerState& state() const { return *state_; }

  virtual std::unique_ptr<PrivateConnection> open_private(Lane lane, PushListener* listener) = 0;
  // Starts probing and replaying if that is needed and no worker is at it yet.
  virtual void recover() = 0;

 protected:
  explicit Server(std::shared_ptr<ServerState> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<ServerState> state_;
};

}  // namespace sluice::routing
