// Draws route tables.
#pragma once

#include <string>
#include <vector>

#include "tests/simulation/seeded/scenario.h"

namespace sluice::simulation {

// Draws one table at a time, each a valid reload of the one before.
class TableDrawer {
 public:
  TableDrawer(Random& random, const Scenario& scenario);

  std::string next();
  // With no `state_dir` a restart ends the resize window, so with one to come no key may move back.
  void expect_restart() { keys_may_return_ = keys_may_return_ && state_dir_; }
  // The hosts of the first table's servers. Those that matter more are listed more often.
  [[nodiscard]] std::vector<std::string> hosts() const;
  // Whether a key's value may be kept on more than its owner and a gutter.
  [[nodiscard]] bool keeps_second_copies() const { return replicas_ || warm_up_; }

 private:
  [[nodiscard]] std::string pool(const std::string& name, const std::vector<std::string>& hosts,
                                 const std::string& more = "") const;
  void resize();
  std::string placing_policies();
  std::string place(int port);
  std::string other_policies();
  std::string lifetime();

  Random& random_;
  const Scenario& scenario_;
  const bool replicas_;
  const bool warm_up_;
  const bool failover_;
  const bool gutter_;
  const bool shadow_;
  const bool bare_;   // no policies but those that place keys
  const bool alias_;  // the second listener has a pool of its own, with the same servers
  const bool resize_window_;
  const bool state_dir_;
  bool keys_may_return_ = resize_window_;
  std::string head_;
  std::string health_;
  std::string placing_;
  std::string home_;
  std::vector<std::string> zones_{"main"};  // the pool and its replicas
  std::vector<std::string> members_;
  std::size_t next_member_ = 0;
  bool first_ = true;
};

}  // namespace sluice::simulation
