// Keeps track of the members of the pools that do not list them. It runs on the control thread.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "routing/core/plan.h"

namespace sluice::net {

// Finds one pool's members for as long as it lives, and reports them whenever they may have changed.
class MemberSource {
 public:
  using Report = std::function<void(routing::Membership)>;
  virtual ~MemberSource() = default;
  // A reload has changed settings of the pool that do not decide who its members are.
  virtual void configure(const config::Pool& /*pool*/) {}
};

class MemberSources {
 public:
  using Make = std::function<std::unique_ptr<MemberSource>(const config::Pool&, MemberSource::Report)>;

  MemberSources(Make make, std::function<void()> on_change)
      : make_(std::move(make)), on_change_(std::move(on_change)) {}

  // What is known for this table. A pool whose source is new keeps its running members until that answers.
  [[nodiscard]] routing::Memberships known(const config::Table& table, const routing::Plan* running) const;
  // Starts the sources of the pools that a coming table adds, and stops none. True once those have answered.
  bool prepare(const config::Table& table);
  // Starts and stops sources to suit the table.
  void follow(const config::Table& table);
  [[nodiscard]] bool all_answered() const;

 private:
  struct Followed {
    config::Pool pool;
    std::unique_ptr<MemberSource> source;
    std::optional<routing::Membership> membership;
    bool serving = false;  // its pool is in the running table
  };

  Followed& start(const config::Pool& pool);

  Make make_;
  std::function<void()> on_change_;
  std::map<std::string, Followed> followed_;
};

}  // namespace sluice::net
