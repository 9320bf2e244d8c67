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
#include "proxy/net/table_file.h"
#include "proxy/net/tls/tls_memory.h"
#include "proxy/net/topology_source.h"
#include "proxy/pipeline/rollout.h"
#include "proxy/protocol/memcached/protocol.h"
#include "proxy/protocol/redis/protocol.h"
#include "routing/core/log.h"
#include "routing/core/state_directory.h"

namespace sluice::net {
namespace {

constexpr Duration control_tick = 50ms;
// Clients that connect meanwhile wait in the kernel's queue, which is kinder than an error.
constexpr Duration longest_wait_for_members = 1s;
// An application that connects for each request has not left just because none is connected now.
constexpr Duration quiet_before_stopping = 1s;

void mark_vanished(const routing::Plan& plan) {
  for (const auto& [name, pool] : plan.pools) {
    for (std::size_t index = 0; index < pool.states.size(); ++index)
      pool.states[index]->set_vanished(std::ranges::binary_search(pool.membership.vanished, index));
  }
}

void warn_of_moved_keys(const routing::Plan& before, const routing::Plan& after) {
  for (const auto& [name, pool] : after.pools) {
    const auto old = before.pools.find(name);
    if (old == before.pools.end() || pool.settings->servers.empty() || pool.settings->resize_window != 0s ||
        old->second.placement->fingerprint() == pool.placement->fingerprint()) {
      continue;
    }
    log::warn(
        "pool {} has moved keys with no resize_window; their old servers keep the old values, "
        "so empty those before moving the keys back",
        name);
  }
}

void warn_of_fixed_settings(const config::Table& started, const config::Table& next) {
  const auto check = [](bool same, std::string_view key) {
    if (!same) log::warn("the change to {} takes effect only after a restart", key);
  };
  check(started.workers == next.workers, "workers");
  check(started.state_dir == next.state_dir, "state_dir");
  check(started.admin.listen == next.admin.listen, "admin.listen");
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
    std::erase_if(open_sockets_, [](const auto& entry) { return entry.second.expired(); });
    Listening listening;
    for (const config::Listener& listener : table->listeners) {
      // The acceptor may still hold the sockets of an address that the last reload removed.
      const std::string address = listener.listen.text();
      const auto open = open_sockets_[address].lock();
      open_sockets_[address] = listening[address] = open ? open : listen_for(listener);
    }
    auto plan = plan_for(table);

    for (const config::Listener& listener : table->listeners) {
      const std::string address = listener.listen.text();
      listening[address]->configure(listener, table->limits);
      if (!listening_.contains(address)) log::info("listener {} is on {}", listener.name, address);
    }
    listening_ = std::move(listening);
    contexts_ = std::move(contexts);
    install(std::move(plan));
    sources_.follow(*table);
  }

  std::shared_ptr<const ListeningSockets> listen_for(const config::Listener& listener) const {
    try {
      return std::make_shared<ListeningSockets>(listener);
    } catch (const std::system_error& error) {
      const auto has_the_port = [&](const auto& running) {
        return running.listen.port == listener.listen.port;
      };
      if (error.code() != std::errc::address_in_use || !plan_ || listener.listen.is_unix() ||
          std::ranges::none_of(plan_->table->listeners, has_the_port))
        throw;
      throw std::runtime_error(
          fmt::format("{}; moving a port to an overlapping address takes a restart", error.what()));
    }
  }

  std::shared_ptr<const routing::Plan> plan_for(const TablePointer& table) {
    return routing::make_plan({table, sources_.known(*table, plan_.get()), machine_.memory, loop_.now()},
                              plan_.get(), shared_);
  }

  void install(std::shared_ptr<const routing::Plan> plan) {
    plan_ = std::move(plan);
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
    workers_.front()->loop().post([this, plan = plan_, listening = listening_] {
      if (!acceptor_) acceptor_.emplace(workers_, shared_, descriptor_limit_);
      acceptor_->follow(plan, listening);
    });
  }

  void on_members_changed() {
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

  void reload(TablePointer (TableFile::*load)()) {
    bool succeeded = true;
    try {
      const TablePointer table = (file_.*load)();
      if (!table) return;
      config::check_reload(*plan_->table, *table);
      const auto before = plan_;
      adopt_table(table);
      warn_of_moved_keys(*before, *plan_);
      warn_of_fixed_settings(*first_table_, *table);
      log::info("reloaded {}", file_.path());
    } catch (const std::exception& error) {
      succeeded = false;
      log::error("cannot reload, so the running table stays: {}", error.what());
    }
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
        reload(&TableFile::load);
      } else if (stop_at_) {
        stop_at_ = loop_.now();
      } else {
        stop_at_ = loop_.now() + plan_->table->grace;
        update_snapshot([](routing::Snapshot& snapshot) { snapshot.ready = false; });
        log::info("stopping once {} clients have left, or in {} ms", shared_.clients.load(),
                  plan_->table->grace.count());
      }
      await_signal();
    });
  }

  void on_timer() override {
    if (const std::uint64_t newest = shared_.last_client_id; std::exchange(newest_client_, newest) != newest)
      quiet_from_ = loop_.now() + quiet_before_stopping;
    const bool clients_have_left = shared_.clients == 0 && loop_.now() >= quiet_from_;
    if (stop_at_ && ((clients_have_left && shared_.owed_requests == 0) || loop_.now() >= *stop_at_)) {
      if (!state_directory_ && routing::Journal::total_bytes() != 0) {
        log::error(
            "stopping with keys that a down server has yet to forget; empty it before it serves again, "
            "and set state_dir so that they survive a restart");
      }
      log::info("stopped");
      return loop_.quit();
    }
    const bool members_known = sources_.all_answered() && !replan_due_;
    if (!accepting_ && (members_known || loop_.now() >= started_at_ + longest_wait_for_members)) {
      start_accepting();
      update_snapshot([this](routing::Snapshot& snapshot) { snapshot.ready = !stop_at_; });
      log::info("ready, with {} workers", workers_.size());
    }
    reload(&TableFile::load_if_changed);
    if (rollout_.outdated(*plan_)) on_members_changed();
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
  Housekeeper housekeeper_;

  std::shared_ptr<const routing::Plan> plan_;
  std::shared_ptr<TlsContexts> contexts_;
  Listening listening_;
  std::map<std::string, std::weak_ptr<const ListeningSockets>> open_sockets_;
  pipeline::Rollout rollout_{loop_, shared_};
  std::optional<TimePoint> stop_at_;
  std::uint64_t newest_client_ = 0;
  TimePoint quiet_from_;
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
      [this] { on_members_changed(); }};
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
