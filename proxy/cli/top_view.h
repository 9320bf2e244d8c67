// What `sluice top` shows: the last two answers from /status, as lines of text.
#pragma once

#include <boost/json/value.hpp>
#include <deque>
#include <string>
#include <vector>

namespace sluice::cli {

class TopView {
 public:
  // Throws when the text is not a proxy's status.
  void update(const std::string& status);
  // The tables are cut so that all of them fit in `height`.
  [[nodiscard]] std::vector<std::string> lines(std::size_t height) const;

 private:
  struct Moment {
    double requests;
    double hit_rate;
    double p99;
  };

  [[nodiscard]] std::string trend(double Moment::* figure) const;

  boost::json::value now_;
  boost::json::value before_;
  double seconds_ = 0;
  std::deque<Moment> history_;
};

}  // namespace sluice::cli
