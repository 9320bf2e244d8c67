// What clients asked and were told, and the promises that this must keep.
#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/simulation/rig/command.h"

namespace sluice::simulation {

struct Violation : std::runtime_error {
  explicit Violation(const std::string& message, std::string its_key = {})
      : std::runtime_error(message), key(std::move(its_key)) {}
  std::string key;  // empty when it is not about one
};

// Who sent a request.
struct Source {
  static constexpr std::size_t no_proxy = SIZE_MAX;
  static constexpr std::size_t origin = SIZE_MAX - 1;  // a load, which counts as a write that need never show

  std::size_t connection = 0;
  std::size_t proxy = no_proxy;
  std::size_t life = 0;  // how often that proxy had crashed
  std::size_t listener = 0;
  int database = 0;
};

// One key's part in an exchange. Every write carries a word of its own, which ends with a comma, and a value
// is the words of the writes that made it.
struct Operation {
  const Exchange* exchange;
  std::size_t position;  // of the key in the command
  std::size_t number;    // rises in the order sent
  Source source;

  [[nodiscard]] Verb verb() const { return exchange->command.verb; }
  [[nodiscard]] const std::string& key() const { return exchange->command.keys[position]; }
  [[nodiscard]] bool stores() const { return !exchange->command.values.empty(); }
  [[nodiscard]] const std::string& word() const { return exchange->command.values[position]; }
  [[nodiscard]] TimePoint start() const { return exchange->sent_at; }
  [[nodiscard]] TimePoint end() const { return exchange->answered_at; }
  [[nodiscard]] bool acknowledged() const;
  [[nodiscard]] std::string describe() const;
};

// The limits of the promises, for the tables and faults of one run.
struct Allowances {
  struct Listener {
    Duration own{};        // how late a write through the same proxy may show
    Duration elsewhere{};  // through another
    Duration direct{};     // straight to a server
  };
  std::vector<Listener> listeners;
  // A write may have gone round a server, and need not show to others until its proxy has caught up.
  bool journals = false;
  bool journals_survive = false;
  // A write that failed cannot take effect after a later one through the same proxy.
  bool fences = false;
  bool misses = false;  // a key may vanish with no delete
};

class History {
 public:
  void record(const Exchange& exchange, const Source& source);
  // The proxy sees every server up and has nothing journaled.
  void caught_up(std::size_t proxy, std::size_t life, TimePoint now) {
    caught_up_[{proxy, life}].push_back(now);
  }

  // Throws a Violation.
  void check(const Allowances& allowances) const;
  [[nodiscard]] std::size_t size() const { return recorded_; }

 private:
  using Operations = std::vector<Operation>;

  [[nodiscard]] bool must_show(const Operation& write, const Operation& read,
                               const Allowances& allowances) const;
  void check_hit(const Operation& read, std::string_view value, const Operations& writes,
                 const Allowances& allowances) const;
  void check_miss(const Operation& read, const Operations& writes, const Allowances& allowances) const;

  std::map<std::pair<int, std::string>, Operations> reads_;
  std::map<std::pair<int, std::string>, Operations> writes_;
  std::map<std::pair<std::size_t, std::size_t>, std::vector<TimePoint>> caught_up_;
  std::size_t recorded_ = 0;
};

// Milliseconds into the run.
std::string moment(TimePoint time);
std::string describe(const Command& command);

}  // namespace sluice::simulation
