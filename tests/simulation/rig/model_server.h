// What the model Redis and the model Memcached share: connections, items that expire, and faults.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/table.h"
#include "tests/simulation/rig/network.h"

namespace sluice::simulation {

struct Item {
  std::string value;
  std::map<std::string, std::string> fields;  // of a Redis hash, which has no value
  TimePoint expires = TimePoint::max();
  std::uint64_t token = 0;  // new after every change
  std::uint32_t flags = 0;
};

class ModelServer {
 public:
  using Words = std::vector<std::string>;
  using Name = std::pair<int, std::string>;  // a database and a key

  ModelServer(Scheduler& scheduler, Network& network, config::Address address);
  ModelServer(const ModelServer&) = delete;
  ModelServer& operator=(const ModelServer&) = delete;
  virtual ~ModelServer() = default;

  // As SIGSTOP: its host still takes connections and bytes.
  void pause() { paused_ = true; }
  void resume();
  // Loses its items and connections, and refuses new ones until `start`.
  void stop();
  void start();

  // These act behind the proxies' backs.
  std::optional<std::string> value(const std::string& key, int database = 0);
  // None for an absent key, and Duration::max() for one that does not expire.
  std::optional<Duration> ttl(const std::string& key, int database = 0);
  void put(const std::string& key, std::string value, std::optional<Duration> ttl = {}, int database = 0);
  void evict(const std::string& key, int database = 0);
  std::vector<Name> names();

  // The commands run so far, as words joined by spaces; a Memcached value is the last word.
  std::vector<std::string> received;
  // How many of them start with `prefix`.
  [[nodiscard]] std::size_t count(std::string_view prefix) const;
  [[nodiscard]] std::size_t connections() const { return peers_.size(); }
  [[nodiscard]] const std::string& host() const { return address_.host; }

 protected:
  struct Peer {
    Socket* socket;
    std::uint64_t id;
    std::string input;
    std::string output;
    // The rest is for Redis.
    int database = 0;
    bool resp3 = false;
    bool tracking = false;
    std::set<std::string> tracked;
    std::map<Name, std::uint64_t> watched;
    std::optional<std::vector<Words>> queued;
    std::string pushes;
  };

  // Takes the first command off `input`. Empty while it is incomplete.
  virtual Words parse(std::string_view& input) const = 0;
  virtual std::string execute(Peer& peer, const Words& words) = 0;
  virtual void on_change(const std::string& /*key*/) {}

  // Null for a key that is absent or has expired.
  Item* find(const Name& name);
  // The item, made if need be, for the caller to change.
  Item& change(const Name& name);
  bool erase(const Name& name);

  Scheduler& scheduler_;
  std::list<Peer> peers_;

 private:
  void serve(Peer& peer);
  void flush();

  Network& network_;
  const config::Address address_;
  std::map<Name, Item> items_;
  std::uint64_t last_token_ = 0;
  std::uint64_t last_peer_ = 0;
  bool paused_ = false;
};

// Zero for text that is not a number.
std::int64_t number_in(std::string_view text);

std::unique_ptr<ModelServer> make_model_redis(Scheduler& scheduler, Network& network,
                                              const config::Address& address);
std::unique_ptr<ModelServer> make_model_memcached(Scheduler& scheduler, Network& network,
                                                  const config::Address& address);

}  // namespace sluice::simulation
