#include "proxy/net/service.h"

#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <future>
#include <mutex>

#include "config/load.h"
#include "proxy/net/acceptor.h"
#include "proxy/net/dns/discovery.h"
#include "proxy/net/housekeeper.h"
#include "proxy/net/machine.h"
#include "proxy/net/member_sources.h"
#include "proxy/net/shutdown.h"
#include "proxy/net/table_file.h"
#include "proxy/net/tls/tls_memory.h"
#include "proxy/net/topology_source.h"
#include "proxy/net/warnings.h"
#include "proxy/pipeline/rollout.h"
#include "proxy/protocol/memcached/protocol.h"
#include "proxy/protocol/redis/protocol.h"
#include "routing/core/log.h"
#include "routing/core/state_directory.h"
#include "routing/core/window_record.h"

namespace sluice::net {
namespace {

constexpr Duration control_tick = 50ms;
// Clients that connect meanwhile wait in the kernel's queue, which is kinder than an error.
constexpr Duration longest_wait_for_members = 1s;
// The running table serves meanwhile.
constexpr Duration longest_wait_for_new_pools = 2s;

void mark_vanished(const routing::Plan& plan) {
  for (const auto& [name, pool] : plan.pools) {
    for (std::size_t index = 0; index < pool.states.size(); ++index)
      pool.states[index]->set_vanished(std::ranges::binary_search(pool.membership.vanished, index));
  }
}

}  // namespace

class Service::Control final : routing::Timer {
 public:
  explicit Control(const std::string& file)
      : file_(file), first_table_(file_.load()), shared_(first_table_->workers.value_or(machine_.workers)) {
    if (!first_table_->state_dir.empty()) {
      state_directory_.emplace(first_table_->state_dir);
      shared_.open_journal = [this](const std::string& name) { return state_directory_->open_journal(name); };
    }
    const pipeline::Protocols protocols{redis::protocol(), memcached::protocol()};
    for (std::size_t index = 0; index < shared_.workers; ++index) {
      workers_.push_back(std::make_unique<WorkerThread>(shared_, index, protocols, resolver_));
    }
    adopt_table(first_table_);
  }

  ~Control() {
    std::promise<void> closed;
    workers_.front()->loop().post([&] {
      acceptor_.reset();
      closed.set_value();
    });
    closed.get_future().wait();
  }

  void run() {
    await_signal();
    on_timer();
    loop_.run();
  }

  routing::Snapshot snapshot() const {
    const std::scoped_lock lock(mutex_);
    return snapshot_;
  }
  const routing::Shared& shared() const { return shared_; }

 private:
  // Everything that can fail comes before anything that changes what is served.
  void adopt_table(const TablePointer& table) {
    auto contexts = std::make_shared<TlsContexts>(*table);
    Listening listening = addresses_.open(*table);
    auto plan = plan_for(table);

    addresses_.use(std::move(listening), *table);
    contexts_ = std::move(contexts);
    install(std::move(plan));
    sources_.follow(*table);
    warn_of_unkept_state(*table);
  }

  std::shared_ptr<const routing::Plan> plan_for(const TablePointer& table) {
    return routing::make_plan(
        {table, sources_.known(*table, plan_.get()), machine_.memory, loop_.now(), windows_.recall()},
        plan_.get(), shared_);
  }

  void install(std::shared_ptr<const routing::Plan> plan) {
    if (plan_) warn_of_moved_keys(*plan_, *plan);
    plan_ = std::move(plan);
    windows_.follow(plan_);
    mark_vanished(*plan_);
    resolver_.follow(*plan_);
    const auto on_drained = rollout_.begin(*plan_);
    for (const auto& thread : workers_) {
      thread->loop().post([&worker = *thread, plan = plan_, contexts = contexts_, on_drained] {
        worker.install(plan, contexts, on_drained);
      });
    }
    if (accepting_) start_accepting();
    update_snapshot([this](routing::Snapshot& snapshot) { snapshot.plan = plan_; });
  }

  void start_accepting() {
    accepting_ = true;
    workers_.front()->loop().post([this, plan = plan_, listening = addresses_.in_use()] {
      if (!acceptor_) acceptor_.emplace(workers_, shared_, descriptor_limit_);
      acceptor_->follow(plan, listening);
    });
  }

  void replan() {
    if (std::exchange(replan_due_, true)) return;
    loop_.post([this] {
      replan_due_ = false;
      try {
        install(plan_for(plan_->table));
      } catch (const std::exception& error) {
        log::error("cannot take up a pool's new members: {}", error.what());
      }
    });
  }

  // Takes up the next table if one is due, once its new pools have members.
  void advance_reload() {
    bool succeeded = true;
    try {
      if (!incoming_) {
        incoming_ = std::exchange(reload_asked_, false) ? file_.load() : file_.load_if_changed();
        if (!incoming_) return;
        config::check_reload(*plan_->table, *incoming_);
        incoming_due_at_ = loop_.now() + longest_wait_for_new_pools;
      }
      if (!sources_.prepare(*incoming_) && loop_.now() < incoming_due_at_) return;
      adopt_table(incoming_);
      warn_of_fixed_settings(*first_table_, *incoming_);
      log::info("reloaded {}", file_.path());
    } catch (const std::exception& error) {
      succeeded = false;
      sources_.follow(*plan_->table);
      log::error("cannot reload, so the running table stays: {}", error.what());
    }
    incoming_ = nullptr;
    update_snapshot([succeeded](routing::Snapshot& snapshot) {
      ++(succeeded ? snapshot.reloads_ok : snapshot.reloads_failed);
      snapshot.last_reload_ok = succeeded;
    });
  }

  void await_signal() {
    signals_.async_wait([this](boost::system::error_code cancelled, int signal) {
      if (cancelled) return;
      loop_.read_clock();
      if (signal == SIGHUP) {
        reload_asked_ = true;
        advance_reload();
      } else {
        update_snapshot([](routing::Snapshot& snapshot) { snapshot.ready = false; });
        shutdown_.on_signal(*plan_, loop_.now());
      }
      await_signal();
    });
  }

  void on_timer() override {
    if (shutdown_.finished(*plan_, loop_.now())) {
      warn_of_unreplayed_journals(*first_table_);
      log::info("stopped");
      return loop_.quit();
    }
    const bool members_known = sources_.all_answered() && !replan_due_;
    if (!accepting_ && (members_known || loop_.now() >= started_at_ + longest_wait_for_members)) {
      start_accepting();
      update_snapshot([this](routing::Snapshot& snapshot) { snapshot.ready = !shutdown_.begun(); });
      log::info("ready, with {} workers", workers_.size());
    }
    advance_reload();
    if (rollout_.outdated(*plan_)) replan();
    housekeeper_.tick(*plan_, loop_.now());
    loop_.set_timer(*this, loop_.now() + control_tick);
  }

  void update_snapshot(const std::function<void(routing::Snapshot&)>& change) {
    const std::scoped_lock lock(mutex_);
    change(snapshot_);
  }

  std::unique_ptr<MemberSource> make_source(const config::Pool& pool, MemberSource::Report report) {
    if (pool.discover) return make_discovery(loop_, resolver_, *pool.discover, std::move(report));
    return make_topology_source(loop_, workers_.back()->worker(), pool, std::move(report));
  }

  EventLoop loop_;
  asio::signal_set signals_{loop_.context(), SIGHUP, SIGINT, SIGTERM};
  const TimePoint started_at_ = loop_.now();
  const Machine machine_ = read_machine();
  const std::size_t descriptor_limit_ = claim_descriptors();
  TableFile file_;
  const TablePointer first_table_;
  std::optional<routing::StateDirectory> state_directory_;
  routing::Shared shared_;
  routing::WindowRecord windows_{loop_, shared_};
  Housekeeper housekeeper_;

  std::shared_ptr<const routing::Plan> plan_;
  std::shared_ptr<TlsContexts> contexts_;
  ListeningAddresses addresses_;
  pipeline::Rollout rollout_{loop_, shared_};
  Shutdown shutdown_{shared_};
  TablePointer incoming_;
  TimePoint incoming_due_at_;
  bool reload_asked_ = false;
  bool accepting_ = false;
  bool replan_due_ = false;

  mutable std::mutex mutex_;
  routing::Snapshot snapshot_;

  Resolver resolver_{
      loop_, [this] { update_snapshot([](routing::Snapshot& snapshot) { ++snapshot.failed_lookups; }); }};
  std::optional<Acceptor> acceptor_;  // on the first worker's thread
  std::vector<std::unique_ptr<WorkerThread>> workers_;
  MemberSources sources_{
      [this](const auto& pool, auto report) { return make_source(pool, std::move(report)); },
      [this] { replan(); }};
};

Service::Service(const std::string& file) {
  count_tls_memory();
  control_ = std::make_unique<Control>(file);
}

Service::~Service() = default;
void Service::run() { control_->run(); }
routing::Snapshot Service::snapshot() const { return control_->snapshot(); }
const routing::Shared& Service::shared() const { return control_->shared(); }

}  // namespace sluice::net
