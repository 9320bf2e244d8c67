// Tells a write whether another of its key was under way on other connections. Two such writes may reach
// a route's pools in different orders.
#pragma once

#include "routing/core/key_table.h"
#include "routing/policies/signature.h"

namespace sluice::routing {

class WriteRace {
 public:
  struct Runners {
    std::size_t worker = 0;
    Lane lane;
    std::size_t count = 0;
    bool mixed = false;
  };
  using Table = KeyTable<Runners>;

  WriteRace(Table& table, const Request& write, std::size_t worker)
      : table_(table), key_(key_identity(write)) {
    table_.with(key_, [&](auto& keys) {
      Runners& runners = keys.try_emplace(key_, Runners{worker, write.lane}).first->second;
      ++runners.count;
      runners.mixed = runners.mixed || runners.worker != worker || runners.lane != write.lane;
    });
  }
  WriteRace(const WriteRace&) = delete;
  WriteRace& operator=(const WriteRace&) = delete;
  ~WriteRace() {
    table_.with(key_, [&](auto& keys) {
      if (--keys[key_].count == 0) keys.erase(key_);
    });
  }

  [[nodiscard]] bool contested() const {
    return table_.with(key_, [&](auto& keys) { return keys[key_].mixed; });
  }

 private:
  Table& table_;
  std::uint64_t key_;
};

}  // namespace sluice::routing
