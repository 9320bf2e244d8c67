#include "proxy/pipeline/backend.h"

#include "proxy/pipeline/recovery.h"
#include "proxy/pipeline/worker.h"
#include "routing/core/log.h"

namespace sluice::pipeline {
namespace {

class PrivateHandle final : public routing::PrivateConnection, public memory::Pooled {
 public:
  PrivateHandle(Backend& backend, Connection& connection) : backend_(backend), connection_(connection) {}
  ~PrivateHandle() override { connection_.abandon(); }

  void send(routing::Request& request) override {
    if (!backend_.answer_at_once(request)) connection_.send(request);
  }
  void hang_up() override { connection_.hang_up(); }

 private:
  Backend& backend_;
  Connection& connection_;
};

}  // namespace

Backend::Backend(Worker& worker, config::Protocol protocol, std::shared_ptr<routing::ServerState> state)
    : Server(std::move(state)), worker_(worker), protocol_(worker.protocol(protocol)) {}

void Backend::configure(const config::Pool& pool, std::uint64_t generation) {
  timeout_ = pool.timeout;
  health_ = pool.health;
  auth_ = pool.auth;
  tls_ = pool.tls;
  // Members found by A and AAAA records are bare addresses, and certificates hold the name.
  if (tls_ && tls_->server_name.empty() && pool.discover) tls_->server_name = pool.discover->dns;
  cluster_ = !pool.cluster.empty();
  generation_ = generation;
}

bool Backend::listed() const { return generation_ == worker_.plan().generation; }

void Backend::send(routing::Request& request) {
  if (!answer_at_once(request)) connection(request.lane).send(request);
}

bool Backend::answer_at_once(routing::Request& request) const {
  if (!state().admits(request)) {
    request.complete(
        failure(state().health.up() ? routing::outdated_key : "is down", routing::Outcome::unreached));
    return true;
  }
  if (!request.bytes.empty()) return false;
  request.complete({routing::Outcome::hit, {}});  // a notice
  return true;
}

Connection& Backend::connection(routing::Lane lane) {
  for (const auto& connection : shared_) {
    if (connection->lane() == lane) return *connection;
  }
  Connection& added = *shared_.emplace_back(std::make_unique<Connection>(*this, lane));
  connections_.push_back(added);
  return added;
}

std::unique_ptr<routing::PrivateConnection> Backend::open_private(routing::Lane lane,
                                                                  routing::PushListener* listener) {
  auto* connection = new Connection(*this, lane, shared_from_this(), listener);
  connections_.push_back(*connection);
  return std::make_unique<PrivateHandle>(*this, *connection);
}

void Backend::renew_connections() {
  for (Connection& connection : connections_) connection.renew();
}

void Backend::abort_connections() {
  for (Connection& connection : connections_) connection.abort("was left as the proxy stopped");
  draining_.clear();
}

void Backend::recover() {
  if (state().needs_recovery() && listed() && !worker_.loop.stopping() &&
      !state().recovering.exchange(true)) {
    run_recovery(shared_from_this());
  }
}

std::unique_ptr<Stream> Backend::connect(StreamEvents& events) const {
  return worker_.network().connect(state().address, tls_, events);
}

std::unique_ptr<Codec> Backend::make_codec(routing::Lane lane) const {
  return protocol_.make_codec({.lane = lane,
                               .auth = auth_,
                               .identify = state().journaled,
                               .cluster = cluster_,
                               .reply_limit = worker_.budget().request_size});
}

void Backend::give_up(std::unique_ptr<Stream> stream, const std::string& name) {
  std::erase_if(draining_, [](const Draining& connection) { return connection.finished(); });
  // Across a broken network the close would be stuck behind retransmissions, long after the server is back.
  if (stream && stream->delivered()) {
    draining_.emplace_back(worker_.loop, std::move(stream), state().journal,
                           worker_.plan().table->limits.dead_peer);
  }
  state().journal->add_abandoned(name);
}

void Backend::on_answer() const {
  state().health.answer();
  if (state().logged_failure.load(std::memory_order_relaxed) != 0) state().logged_failure = 0;
}

void Backend::on_failure(const Failure& failure) {
  routing::ServerState& server = state();
  server.counters[worker_.index].faults.at(static_cast<std::size_t>(failure.fault)).add();
  const std::size_t reason = std::hash<std::string>()(failure.reason);
  if (server.logged_failure.exchange(reason) != reason) {
    log::warn("server {} of pool {} {}", server.address.text(), server.pool, failure.reason);
  }
  if (server.health.fail(health_, worker_.loop.now())) {
    log::error("server {} of pool {} is down", server.address.text(), server.pool);
  }
  recover();
}

routing::Reply Backend::failure(std::string_view what, routing::Outcome outcome) const {
  return protocol_.dialect().error(state().describe(what), outcome);
}

}  // namespace sluice::pipeline
