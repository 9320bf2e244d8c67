#include "proxy/pipeline/worker.h"

#include <algorithm>

#include "routing/core/log.h"

namespace sluice::pipeline {
namespace {

constexpr Duration tick = 250ms;
constexpr std::uint64_t ticks_per_second = 1s / tick;
constexpr int warnings_per_second = 5;
constexpr std::size_t most_spares = 64 * config::mebibyte;
// Closing a client that holds less would free nothing worth having.
constexpr std::size_t least_hoard = 2 * config::kibibyte;

}  // namespace

Worker::Worker(routing::Loop& its_loop, routing::Shared& its_shared, std::size_t its_index, Network& network,
               Protocols protocols)
    : Host(its_loop, its_shared, its_index),
      network_(network),
      protocols_(protocols),
      started_at_(loop.now()) {}

Worker::~Worker() = default;

void Worker::install(std::shared_ptr<const routing::Plan> plan, std::function<void()> on_drained) {
  budget_ = plan->budget;
  slow_request_ = plan->table->slow_request == 0s ? Duration::max() : plan->table->slow_request;
  memory::keep_spares(std::min(most_spares, budget_.buffers / 8 / shared.workers));
  installing_ = plan->generation;
  auto router = std::make_unique<routing::Router>(*this, std::move(plan));
  if (router_) {
    router_->retire();
    retired_.push_back(std::move(router_));
  }
  router_ = std::move(router);
  on_drained_ = std::move(on_drained);
  for (Client& client : clients_) client.on_new_table();
  for (Backend& backend : backends_) backend.recover();
  loop.defer(*this);
  if (!timer_set()) loop.set_timer(*this, loop.now() + tick);
}

void Worker::run_deferred() {
  std::erase_if(retired_, [](const auto& router) { return !router->held(); });
  shared.drained_generations[index] = (retired_.empty() ? router_ : retired_.front())->plan().generation;
  if (retired_.empty() && on_drained_) std::exchange(on_drained_, nullptr)();
}

std::shared_ptr<routing::Server> Worker::server(const config::Pool& pool,
                                                std::shared_ptr<routing::ServerState> state) {
  // Open connections cannot change their protocol, their user or their encryption.
  std::string name =
      fmt::format("{}\n{}\n{}\n{}\n{}", pool.name, state->address.text(), static_cast<int>(pool.protocol),
                  pool.tls.has_value(), pool.auth ? pool.auth->user : "");
  auto backend = registry.obtain<Backend>(std::move(name), *this, pool.protocol, std::move(state));
  backend->configure(pool, installing_);
  if (!backend->worker_hook.is_linked()) backends_.push_back(*backend);
  return backend;
}

void Worker::adopt(const config::Address& listener, std::unique_ptr<Stream> stream) {
  routing::ListenerRoutes* routes = loop.stopping() ? nullptr : router_->listener(listener);
  if (routes == nullptr) {
    --shared.clients;
    return;
  }
  // A client frees itself when it has closed and its last call has come back.
  Client& client = *new Client(*this, *routes, std::move(stream));
  clients_.push_back(client);
  if (!afford(0)) client.evict(routing::Eviction::memory);
}

void Worker::reconnect(const std::string& host) {
  for (Backend& backend : backends_) {
    if (backend.state().address.host == host) backend.renew_connections();
  }
}

void Worker::stop() {
  for (Client& client : clients_) client.close();
  loop.stop();
  for (Backend& backend : backends_) backend.abort_connections();
  // The requests that waited behind the aborted ones may have set timers.
  loop.stop();
}

void Worker::on_timer() {
  if (loop.stopping()) return;
  loop.set_timer(*this, loop.now() + tick);
  popularity.end_round();
  const bool whole_second = ++ticks_ % ticks_per_second == 0;
  if (whole_second || memory_is_tight()) {
    for (Client& client : clients_) client.check_limits();
  }
  if (!whole_second) return;
  warnings_left_ = warnings_per_second;
  for (Backend& backend : backends_) backend.recover();
  registry.forget_unused();
  memory::drop_spares();
}

bool Worker::make_room(std::size_t bytes) {
  while (true) {
    memory::drop_spares();
    if (memory::in_use() + bytes <= budget_.buffers) return true;
    const auto largest = std::ranges::max_element(clients_, {}, &Client::held_bytes);
    if (largest == clients_.end() || largest->held_bytes() < std::max(bytes, least_hoard)) return false;
    // Part of what it holds is freed only at the end of the turn, and nobody else should pay for that.
    const std::size_t held = largest->held_bytes();
    const std::size_t before = memory::in_use();
    largest->evict(routing::Eviction::memory);
    if (before + bytes <= budget_.buffers + held) return true;
  }
}

bool Worker::may_warn() {
  if (warnings_left_ == 0) return false;
  --warnings_left_;
  return true;
}

void Worker::report_slow(const Call& call, Duration took) {
  if (!may_warn()) return;
  const std::string subject = call.key.empty() ? "several keys or none"
                              : plan().table->admin.show_keys
                                  ? "key " + log::printable(call.key)
                                  : fmt::format("key hash {:016x}", routing::hash_key(call.key));
  log::warn("slow {}: {} ms, {} bytes in, {} out, {}", call.writes() ? "write" : "read",
            to_milliseconds(took), call.bytes.size(), call.reply.bytes.size(), subject);
}

}  // namespace sluice::pipeline
