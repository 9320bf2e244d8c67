#include "routing/core/window_record.h"

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <stdexcept>

#include "config/values.h"
#include "routing/core/log.h"

namespace sluice::routing {
namespace {

constexpr Duration between_renewals = 10s;

std::string describe_window(const PoolPlan& pool, Duration unix_end) {
  const config::Pool& placing = pool.placed_by ? *pool.placed_by : *pool.settings;
  std::ostringstream text;
  text << to_milliseconds(unix_end) << ' ' << std::quoted(placing.name) << ' '
       << static_cast<int>(placing.protocol) << ' ' << static_cast<int>(placing.distribution) << ' '
       << static_cast<int>(placing.hash) << ' ' << std::quoted(placing.hash_tag) << ' ' << placing.vnodes;
  for (const config::Server& member : pool.membership.members) {
    text << ' ' << std::quoted(member.address.text()) << ' ' << std::quoted(member.name) << ' '
         << member.weight;
  }
  return text.str();
}

template <class Enum>
Enum read_numbered(std::istream& text, Enum last) {
  unsigned number = 0;
  if (text >> number && number > static_cast<unsigned>(last)) text.setstate(std::ios::failbit);
  return text ? static_cast<Enum>(number) : last;
}

PastPlacement parse_window(const std::string& record, const Loop& loop) {
  std::istringstream text(record);
  config::Pool pool;
  std::int64_t unix_end = 0;
  text >> unix_end >> std::quoted(pool.name);
  pool.protocol = read_numbered(text, config::Protocol::memcached);
  pool.distribution = read_numbered(text, config::Distribution::modulo);
  pool.hash = read_numbered(text, config::Hash::crc32);
  text >> std::quoted(pool.hash_tag) >> pool.vnodes;
  while (text.good()) {
    config::Server& member = pool.servers.emplace_back();
    std::string address;
    text >> std::quoted(address) >> std::quoted(member.name) >> member.weight;
    const auto parsed = config::parse_address(address);
    if (!parsed || member.weight == 0) text.setstate(std::ios::failbit);
    member.address = parsed.value_or(config::Address());
  }
  if (text.fail() || pool.servers.empty()) throw std::runtime_error("it holds a window of an unknown form");
  return {std::make_shared<const config::Pool>(std::move(pool)),
          loop.now() + (std::chrono::milliseconds(unix_end) - loop.unix_time())};
}

}  // namespace

std::vector<PastPlacement> WindowRecord::recall() {
  std::vector<PastPlacement> past;
  if (store_ || !shared_.open_journal) return past;
  store_ = shared_.open_journal("windows");
  store_->read_all(JournalStore::TornTail::refuse,
                   [&](const JournalKey& record) { past.push_back(parse_window(record.name, loop_)); });
  stored_any_ = !past.empty();
  return past;
}

void WindowRecord::follow(std::shared_ptr<const Plan> plan) {
  if (!store_) return;
  plan_ = std::move(plan);
  on_timer();
}

void WindowRecord::on_timer() {
  std::vector<JournalKey> records;
  for (const auto& [name, pool] : plan_->pools) {
    const Duration window = pool.settings->resize_window;
    if (window != 0s && !pool.states.empty())
      records.push_back({.name = describe_window(pool, loop_.unix_time() + window)});
    for (const PoolPlan& earlier : pool.earlier)
      records.push_back(
          {.name = describe_window(earlier, loop_.unix_time() + (earlier.until - loop_.now()))});
  }
  if (records.empty() && !stored_any_) return;
  std::vector<const JournalKey*> listed;
  std::ranges::transform(records, std::back_inserter(listed), [](const auto& record) { return &record; });
  const bool written = store_->rewrite(listed);
  store_->sync();
  if (!std::exchange(failing_, !written) && !written)
    log::error("cannot write the resize windows to state_dir, so a restart would end them");
  if (written) stored_any_ = !records.empty();
  if (!loop_.stopping()) loop_.set_timer(*this, loop_.now() + between_renewals);
}

}  // namespace sluice::routing
