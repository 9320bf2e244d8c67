// Learns who the members of a Cluster or Sentinel pool are, by asking its nodes or its sentinels again and
// again. It lives on one worker's loop and uses that worker's way to servers.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "proxy/protocol/redis/topology/directory.h"
#include "routing/core/task.h"

namespace sluice::redis {

class Watch : public std::enable_shared_from_this<Watch> {
 public:
  using Report = std::function<void(routing::Membership)>;

  // It reports each change, until `stop` or the end of the loop.
  static std::shared_ptr<Watch> start(routing::Host& host, const config::Pool& pool, Report report);
  Watch(routing::Host& host, config::Pool pool, Report report);
  virtual ~Watch() = default;

  // Takes new credentials and time-outs.
  void configure(const config::Pool& pool) { pool_ = pool; }
  void stop() { stopped_ = true; }

 protected:
  // A server that is asked, one question at a time, so that a silent one holds up no other.
  struct Informant {
    explicit Informant(config::Address where) : address(std::move(where)) {}

    config::Address address;
    ServerPointer server;
    std::unique_ptr<routing::PrivateConnection> connection;
    TimePoint free_at;  // TimePoint::max() while it is being asked
    std::string last_complaint;
  };

  // Called every few milliseconds. `doubted` says that requests have been failing or redirected.
  virtual void tick(bool doubted) = 0;

  // The caller keeps the informant and the watch alive. False when the server gave no answer.
  Task<bool> ask(Informant& informant, routing::Request& request, const std::optional<config::Auth>& auth,
                 routing::PushListener* listener = nullptr);
  // Logs what is wrong with a server's answer, once.
  void complain(Informant& informant, std::string complaint) const;

  void report(routing::Membership membership);

  [[nodiscard]] const config::Pool& pool() const { return pool_; }
  [[nodiscard]] TimePoint now() const { return host_.loop.now(); }

 private:
  Job run();

  routing::Host& host_;
  config::Pool pool_;
  Report report_;
  routing::Membership reported_;
  bool stopped_ = false;
};

std::shared_ptr<Watch> make_cluster_watch(routing::Host& host, const config::Pool& pool,
                                          Watch::Report report);
std::shared_ptr<Watch> make_sentinel_watch(routing::Host& host, const config::Pool& pool,
                                           Watch::Report report);

// Whether a comma-separated list of flags has any of these.
bool has_any_flag(std::string_view flags, std::initializer_list<std::string_view> wanted);

}  // namespace sluice::redis
