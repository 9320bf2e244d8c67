#include "tests/simulation/rig/proxy.h"

#include <stdexcept>

#include "config/load.h"
#include "proxy/pipeline/rollout.h"
#include "proxy/pipeline/worker.h"
#include "proxy/protocol/memcached/protocol.h"
#include "proxy/protocol/redis/protocol.h"
#include "routing/core/window_record.h"
#include "tests/simulation/rig/virtual_stream.h"

namespace sluice::simulation {
namespace {

class VirtualJournalStore final : public routing::JournalStore {
 public:
  explicit VirtualJournalStore(std::vector<routing::JournalKey>& file) : file_(file) {}

  void read_all(TornTail /*torn_tail*/, const std::function<void(routing::JournalKey)>& take) override {
    for (const auto& key : file_) take(key);
  }
  bool append(const routing::JournalKey& key) override {
    file_.push_back(key);
    return true;
  }
  bool rewrite(const std::vector<const routing::JournalKey*>& keys) override {
    file_.clear();
    for (const auto* key : keys) file_.push_back(*key);
    return true;
  }
  void sync() override {}

 private:
  std::vector<routing::JournalKey>& file_;
};

class VirtualThread final : pipeline::Network, routing::Web {
 public:
  VirtualThread(VirtualLoop& its_loop, simulation::Network& network, const Proxy& proxy,
                routing::Shared& shared, std::size_t index)
      : loop(its_loop),
        worker(loop, shared, index, *this, {redis::protocol(), memcached::protocol()}),
        network_(network),
        proxy_(proxy) {
    worker.web = this;
  }

  VirtualLoop& loop;
  pipeline::Worker worker;

 private:
  std::unique_ptr<pipeline::Stream> connect(const config::Address& address,
                                            const std::optional<config::Tls>& /*tls*/,
                                            pipeline::StreamEvents& events) override {
    auto stream = make_stream(loop, network_.connect(proxy_.host(), address.text()));
    stream->deliver_to(events);
    stream->await_writable();
    return stream;
  }

  Task<routing::Fetched> fetch(const config::Origin& /*origin*/, std::string_view key) override {
    routing::Fetched fetched = proxy_.origin(std::string(key));
    co_await loop.sleep(proxy_.origin_delay);
    co_return fetched;
  }

  simulation::Network& network_;
  const Proxy& proxy_;
};

}  // namespace

struct Proxy::Process {
  Process(VirtualLoop& its_control, std::size_t workers) : control(its_control), shared(workers) {}

  VirtualLoop& control;
  routing::Shared shared;
  std::shared_ptr<const routing::Plan> plan;
  std::deque<VirtualThread> threads;
  pipeline::Rollout rollout{control, shared};
  routing::WindowRecord windows{control, shared};
  std::size_t accepted = 0;
  TimePoint told_at;
};

Proxy::Proxy(Scheduler& scheduler, Network& network, std::string host, TablePointer table)
    : scheduler_(scheduler), network_(network), host_(std::move(host)), table_(std::move(table)) {
  start();
}

Proxy::~Proxy() { crash(); }

void Proxy::start() {
  process_ = std::make_unique<Process>(loops_.emplace_back(scheduler_), table_->workers.value_or(1));
  routing::Shared& common = process_->shared;
  if (!table_->state_dir.empty()) {
    common.open_journal = [this](const auto& name) {
      return std::make_unique<VirtualJournalStore>(disk_[name]);
    };
  }
  for (std::size_t index = 0; index < common.workers; ++index) {
    process_->threads.emplace_back(loops_.emplace_back(scheduler_), network_, *this, common, index);
  }
  install();
  tick();
}

void Proxy::reload(TablePointer table) {
  config::check_reload(*table_, *table);
  listen(false);
  table_ = std::move(table);
  if (running()) install();
}

void Proxy::install() {
  constexpr std::size_t default_memory = 1024 * config::mebibyte;
  Process& process = *process_;
  process.plan =
      routing::make_plan({table_, memberships, default_memory, scheduler_.now(), process.windows.recall()},
                         process.plan.get(), process.shared);
  process.windows.follow(process.plan);
  const auto on_drained = process.rollout.begin(*process.plan);
  for (VirtualThread& thread : process.threads) {
    const auto tell = [&thread, &loop = thread.loop, plan = process.plan, on_drained] {
      loop.post([&thread, plan, on_drained] { thread.worker.install(plan, on_drained); });
    };
    if (rollout_lag == 0s || process.plan->generation == 1) {
      tell();
    } else {
      process.told_at =
          std::max(process.told_at, scheduler_.now()) + scheduler_.random.between(0s, rollout_lag);
      scheduler_.at(process.told_at, tell);
    }
  }
  listen(true);
}

void Proxy::tick() {
  if (process_->rollout.outdated(plan())) install();
  scheduler_.after(50ms, [this, &control = process_->control] { control.post([this] { tick(); }); });
}

void Proxy::listen(bool open) {
  for (const config::Listener& listener : table_->listeners) {
    const auto accept = [this, address = listener.listen](Socket& socket) {
      // Clients go to the workers in turn.
      VirtualThread& thread = process_->threads[process_->accepted++ % process_->threads.size()];
      ++process_->shared.clients;
      thread.loop.post(
          [&thread, &socket, address] { thread.worker.adopt(address, make_stream(thread.loop, socket)); });
    };
    network_.listen(host_ + ':' + std::to_string(listener.listen.port),
                    open ? std::function<void(Socket&)>(accept) : nullptr);
  }
}

// The process is wound down so that nothing leaks, but neither the network nor the disk sees any of that.
void Proxy::crash() {
  if (!running()) return;
  listen(false);
  ++crashes_;
  const auto disk = disk_;
  for (Socket* socket : network_.open_sockets(host_)) socket->close();
  process_->control.close();
  for (VirtualThread& thread : process_->threads) {
    thread.loop.post([&thread] { thread.worker.stop(); });
    thread.loop.close();
  }
  process_.reset();
  disk_ = disk;
}

void Proxy::stall(std::size_t worker, Duration duration) {
  process_->threads.at(worker).loop.stall(duration);
}

const routing::Plan& Proxy::plan() const { return *process_->plan; }
routing::Shared& Proxy::shared() const { return process_->shared; }

std::string Proxy::owner(std::string_view pool, std::string_view key) const {
  const routing::PoolPlan& planned = plan().pools.at(std::string(pool));
  return planned.states.at(planned.placement->owner(key))->address.host;
}

routing::ServerState& Proxy::state(std::string_view server_host) const {
  for (const auto& [name, pool] : plan().pools) {
    for (const auto& server : pool.states) {
      if (server->address.host == server_host) return *server;
    }
  }
  throw std::out_of_range("no pool lists " + std::string(server_host));
}

std::uint64_t Proxy::effect(std::string_view policy, std::string_view name) const {
  std::uint64_t sum = 0;
  for (const auto& listener : plan().listeners) {
    for (const auto& route : listener.routes) {
      route.stats->each_effect(
          [&](std::string_view its_policy, std::string_view its_name, std::uint64_t total) {
            if (its_policy == policy && its_name == name) sum += total;
          });
    }
  }
  return sum;
}

}  // namespace sluice::simulation
