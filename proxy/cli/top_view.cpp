#include "proxy/cli/top_view.h"

#include <fmt/format.h>

#include <boost/json/parse.hpp>
#include <cmath>
#include <map>
#include <numeric>

#include "config/text.h"

namespace sluice::cli {
namespace {

using Json = boost::json::value;
using Cells = std::vector<std::string>;

constexpr std::size_t trend_length = 30;

double number_at(const Json& object, const char* name) { return object.at(name).to_number<double>(); }

// Escaped here too, because whatever answers at the address is not to be trusted with the terminal.
std::string text_at(const Json& object, const char* name, const std::string& absent = "-") {
  const auto* found = object.as_object().if_contains(name);
  return found == nullptr ? absent : config::printable(found->as_string().subview());
}

// A figure that is unknown is NaN throughout, and is shown as a dash.
struct Change {
  const Json& now;
  const Json& before;

  // A total falls when a reload removes a route.
  [[nodiscard]] double of(const char* name) const {
    const double growth = number_at(now, name) - number_at(before, name);
    return growth >= 0 ? growth : NAN;
  }
  [[nodiscard]] double hit_rate() const { return of("hits") / (of("hits") + of("misses")); }

  // Interpolates within a bucket, as Prometheus does.
  [[nodiscard]] double quantile(double share) const {
    std::vector<double> counts;
    for (const auto& total : now.at("latency_buckets").as_array()) {
      counts.push_back(total.to_number<double>() -
                       before.at("latency_buckets").at(counts.size()).to_number<double>());
    }
    double rank = share * std::accumulate(counts.begin(), counts.end(), 0.0);
    if (rank <= 0 || std::ranges::min(counts) < 0) return NAN;
    double lower = 0;
    for (std::size_t i = 0; i + 1 < counts.size(); ++i) {
      const auto upper = now.at("latency_bounds").at(i).to_number<double>();
      if (rank <= counts[i]) return lower + (upper - lower) * rank / counts[i];
      rank -= counts[i];
      lower = upper;
    }
    return lower;
  }
};

std::string as_count(double value) { return std::isfinite(value) ? fmt::format("{:.0f}", value) : "-"; }
std::string as_percent(double ratio) {
  return std::isfinite(ratio) ? fmt::format("{:.1f}%", 100 * ratio) : "-";
}
std::string as_latency(double seconds) {
  return std::isfinite(seconds) ? fmt::format("{:.2f}ms", 1e3 * seconds) : "-";
}

// Each row of a list with its earlier self, or with itself if it is new. Two fields identify a row.
std::vector<Change> row_changes(const Change& status, const char* list, const char* first,
                                const char* second) {
  const auto identity = [&](const Json& row) { return std::pair(text_at(row, first), text_at(row, second)); };
  std::map<std::pair<std::string, std::string>, const Json*> earlier;
  for (const auto& row : status.before.at(list).as_array()) earlier[identity(row)] = &row;
  std::vector<Change> changes;
  for (const auto& row : status.now.at(list).as_array()) {
    changes.push_back({row, *earlier.try_emplace(identity(row), &row).first->second});
  }
  return changes;
}

struct TextTable {
  std::size_t text_columns;  // the rest hold numbers
  Cells heading;
  std::multimap<double, Cells, std::greater<>> rows;  // by how much they matter

  void append_to(std::vector<std::string>& lines, std::size_t room) const {
    std::vector<Cells> shown{heading};
    const auto fitting = rows.size() <= room ? rows.size() : room - 1;
    for (auto row = rows.begin(); shown.size() <= fitting; ++row) shown.push_back(row->second);
    std::vector<std::size_t> widths(heading.size());
    for (const auto& cells : shown) {
      for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
    }
    lines.emplace_back();
    for (auto& cells : shown) {
      for (std::size_t i = 0; i < cells.size(); ++i) {
        cells[i] = fmt::format(fmt::runtime(i < text_columns ? "{:<{}}" : "{:>{}}"), cells[i], widths[i]);
      }
      lines.emplace_back(config::trimmed(fmt::format("{}", fmt::join(cells, "  "))));
    }
    if (fitting < rows.size()) lines.push_back(fmt::format("and {} more", rows.size() - fitting));
  }
};

TextTable route_table(const Change& status, double seconds) {
  TextTable table{3, {"LISTENER", "KEYS", "POOL", "REQ/S", "HITS", "ERR/S"}, {}};
  for (const auto& route : row_changes(status, "routes", "listener", "prefix")) {
    table.rows.emplace(std::fmax(route.of("requests"), 0),
                       Cells{text_at(route.now, "listener"), text_at(route.now, "prefix") + "*",
                             text_at(route.now, "pool"), as_count(route.of("requests") / seconds),
                             as_percent(route.hit_rate()), as_count(route.of("errors") / seconds)});
  }
  return table;
}

TextTable server_table(const Change& status, double seconds) {
  TextTable table{3, {"POOL", "SERVER", "HEALTH", "SHARE", "REQ/S", "MEAN", "QUEUED", "JOURNAL"}, {}};
  for (const auto& server : row_changes(status, "servers", "pool", "address")) {
    const bool up = server.now.at("up").as_bool();
    table.rows.emplace(
        up ? 0 : 1,
        Cells{text_at(server.now, "pool"), text_at(server.now, "address"), up ? "up" : "DOWN",
              as_percent(number_at(server.now, "share")), as_count(server.of("requests") / seconds),
              as_latency(server.of("seconds") / server.of("requests")),
              as_count(number_at(server.now, "queued")), as_count(number_at(server.now, "journal_keys"))});
  }
  return table;
}

TextTable key_table(const Json& status) {
  // The key comes last because it may be long.
  TextTable table{4, {"READS/S", "WRITES/S", "SERVER", "HOT KEY"}, {}};
  for (const auto& key : status.at("hot_keys").as_array()) {
    const double reads = number_at(key, "reads_per_second");
    table.rows.emplace(
        reads, Cells{as_count(reads), as_count(number_at(key, "writes_per_second")), text_at(key, "server"),
                     text_at(key, "key", text_at(key, "prefix") + "... (see admin.show_keys)")});
  }
  return table;
}

}  // namespace

void TopView::update(const std::string& status) {
  boost::json::error_code error;
  auto parsed = boost::json::parse(status, error);
  if (!parsed.is_object() || !parsed.get_object().contains("uptime_seconds")) {
    throw std::runtime_error("the answer is not a proxy's status");
  }
  const bool same_process =
      !now_.is_null() && number_at(now_, "uptime_seconds") < number_at(parsed, "uptime_seconds");
  before_ = same_process ? std::move(now_) : parsed;
  now_ = std::move(parsed);
  seconds_ = Change{now_, before_}.of("uptime_seconds");

  const Change totals{now_.at("totals"), before_.at("totals")};
  history_.push_back({totals.of("requests") / seconds_, totals.hit_rate(), totals.quantile(0.99)});
  if (history_.size() > trend_length) history_.pop_front();
}

std::string TopView::trend(double Moment::* figure) const {
  static constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  double highest = figure == &Moment::hit_rate ? 1 : std::numeric_limits<double>::min();
  for (const auto& moment : history_) highest = std::fmax(highest, moment.*figure);
  std::string drawn;
  for (const auto& moment : history_) {
    const double level = std::round(moment.*figure / highest * (bars.size() - 1));
    drawn += level >= 0 ? bars.at(static_cast<std::size_t>(level)) : " ";
  }
  return drawn;
}

std::vector<std::string> TopView::lines(std::size_t height) const {
  const Change status{now_, before_};
  const Change totals{now_.at("totals"), before_.at("totals")};
  const auto& latest = history_.back();
  const auto figure = [&](const char* name, const std::string& value, double Moment::* past,
                          const std::string& aside) {
    return fmt::format("{:<10} {:>9}  {:<{}}  {}", name, value, trend(past), trend_length, aside);
  };
  std::vector<std::string> lines{
      fmt::format(
          "sluice {}  {}  up {:.0f}s  clients {}  cpu {}  memory {:.0f}/{:.0f} MiB", text_at(now_, "version"),
          now_.at("ready").as_bool() ? "ready" : "NOT READY", number_at(now_, "uptime_seconds"),
          as_count(number_at(now_, "clients")), as_percent(status.of("cpu_seconds") / seconds_),
          number_at(now_.at("memory"), "resident") / 0x1p20, number_at(now_.at("memory"), "limit") / 0x1p20),
      now_.at("reloads").at("last_ok").as_bool() ? ""
                                                 : "THE LAST RELOAD WAS REFUSED: an older table is serving",
      figure("requests/s", as_count(latest.requests), &Moment::requests,
             "errors/s " + as_count(totals.of("errors") / seconds_)),
      figure("hit rate", as_percent(latest.hit_rate), &Moment::hit_rate,
             "misses/s " + as_count(totals.of("misses") / seconds_)),
      figure("p99", as_latency(latest.p99), &Moment::p99, "median " + as_latency(totals.quantile(0.5)))};

  // Each table takes two lines besides its rows, and passes on the room that it does not need.
  const std::array tables{route_table(status, seconds_), server_table(status, seconds_), key_table(now_)};
  for (std::size_t i = 0; i < tables.size(); ++i) {
    const auto share = (height - std::min(height, lines.size())) / (tables.size() - i);
    tables[i].append_to(lines, std::max<std::size_t>(share, 4) - 2);
  }
  return lines;
}

}  // namespace sluice::cli
