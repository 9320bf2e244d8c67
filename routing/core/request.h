// The one request type of both protocols, and the interface that it travels through.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "routing/core/bytes.h"
#include "routing/core/clock.h"

namespace sluice::routing {

enum class Kind : std::uint8_t {
  read,
  store,   // replaces the whole value, whatever was there
  remove,  // deletes it, whatever was there
  update,  // any other write: its effect depends on what was there
};

// A command over several keys at once (a script, a transaction, RENAME, a blocking pop) goes straight to
// its server. So that policies still see single keys, each key is announced to its route by a request
// with no bytes before the command is sent, and by another before it is acknowledged.
enum class Notice : std::uint8_t {
  none,
  before,  // unless this succeeds, the command is not sent
  after,
  after_failure,  // the command may or may not have run
};

enum class Outcome : std::uint8_t {
  hit,        // a read found something; a write was carried out
  miss,       // a read found nothing; a write's condition did not hold
  error,      // the server or the proxy refused
  unreached,  // no server ran it, so it is safe to send elsewhere
  unknown,    // it was sent and not answered, so it may yet take effect
};

struct Reply {
  Outcome outcome = Outcome::error;
  Bytes bytes;  // in the wire syntax of the request's protocol, failures included

  [[nodiscard]] bool succeeded() const { return outcome <= Outcome::miss; }
  [[nodiscard]] bool server_failed() const { return outcome >= Outcome::unreached; }
};

// The state that a server connection must be in to carry a request. Each lane has its own connections.
struct Lane {
  std::uint16_t database = 0;
  bool resp3 = false;
  bool tracked = false;  // the server reports later changes to the keys read here
  bool replica = false;  // a Cluster's replica answers reads here, and does not redirect them
  bool operator==(const Lane&) const = default;
};

struct LeaseHolding;

// What policies may know of the client behind a request. It outlives the client's requests.
struct Caller {
  std::uint64_t id = 0;        // unique in the process
  std::size_t held_bytes = 0;  // of its requests and replies under way
  std::size_t kept_bytes = 0;  // that its session keeps between requests
  std::shared_ptr<LeaseHolding> leases;
  bool gone = false;
};

inline constexpr std::uint32_t no_slot = 0xffffffff;

struct Request;
struct Ticket;
class Server;

class Receiver {
 public:
  virtual void receive(Request& request) = 0;

 protected:
  ~Receiver() = default;
};

struct Request {
  Bytes bytes;  // what the server is sent
  Bytes key;    // what it is routed by
  Reply reply;
  Receiver* receiver = nullptr;
  Caller* caller = nullptr;  // none for the proxy's own requests
  Lane lane;
  Kind kind = Kind::read;
  Notice notice = Notice::none;

  // The reply depends only on `bytes`, `lane` and the key's value, so it may be shared and reused. A
  // protocol clears this on the way back when the reply turns out to be for one client alone.
  bool cacheable : 1 = false;
  bool reply_may_be_private : 1 = false;
  // A miss means that the key is absent, and its reader can be expected to fill it.
  bool invites_fill : 1 = false;
  // The request or its reply holds a compare-and-swap token, or it is a read under WATCH.
  bool carries_token : 1 = false;
  // The reply will be kept, so it must not come from a copy that has already aged.
  bool wants_original : 1 = false;
  // Free of the pool's time-out.
  bool patient : 1 = false;
  // A replica of a Cluster or Sentinel pool may answer.
  bool replica_allowed : 1 = false;
  bool resent : 1 = false;
  // The proxy's own store of a whole value, if there is none. A server that misses it misses no change.
  bool fill : 1 = false;

  // The protocol's own notes on how the reply is framed and what the command is.
  std::uint8_t form = 0;
  std::uint8_t dropped_replies = 0;  // of commands added behind the real one
  std::uint32_t replies = 1;
  const void* command = nullptr;

  // Its Shard's, once its keys have chosen its server; it may then follow them to another.
  std::uint32_t slot = no_slot;

  // Set on routes with policies.
  std::uint64_t key_hash = 0;
  Ticket* ticket = nullptr;
  const Server* noticed_server = nullptr;  // where the command behind a notice runs

  // Used by the server connection that holds the request.
  Request* next = nullptr;
  TimePoint queued_at;

  [[nodiscard]] bool writes() const { return kind != Kind::read; }

  // Hands the request back with its reply. The request may be gone when this returns.
  void complete() { receiver->receive(*this); }
  void complete(Reply answer) {
    reply = std::move(answer);
    complete();
  }

  // The same command, to be sent on the proxy's own behalf.
  [[nodiscard]] Request duplicate() const {
    Request copy = *this;
    copy.reply = {};
    copy.receiver = nullptr;
    copy.caller = nullptr;
    copy.ticket = nullptr;
    copy.next = nullptr;
    return copy;
  }
};

// A policy, a pool or a server.
class Route {
 public:
  Route() = default;
  Route(const Route&) = delete;
  Route& operator=(const Route&) = delete;
  virtual ~Route() = default;

  // Completes the request exactly once, possibly before returning. The sender keeps it alive till then.
  virtual void send(Request& request) = 0;
};

}  // namespace sluice::routing
