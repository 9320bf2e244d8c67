#include "proxy/net/dns/discovery.h"

#include <algorithm>
#include <tuple>

#include "routing/core/log.h"

namespace sluice::net {
namespace {

constexpr Duration retry_while_empty = 500ms;

// Shorter names first, so that "cache-10" joins the end of a jump pool and not its middle.
struct MemberOrder {
  bool operator()(const config::Address& left, const config::Address& right) const {
    return std::forward_as_tuple(left.host.size(), left.host, left.port) <
           std::forward_as_tuple(right.host.size(), right.host, right.port);
  }
};

class Discovery final : public MemberSource, routing::Timer {
 public:
  Discovery(EventLoop& loop, Resolver& resolver, config::Discover settings, Report report)
      : loop_(loop),
        resolver_(resolver),
        settings_(std::move(settings)),
        report_(std::move(report)),
        dns_(loop, settings_.nameserver) {
    on_timer();
  }

  void configure(const config::Pool& pool) override {
    const auto before = std::exchange(settings_, pool.discover.value_or(settings_));
    if (timer_set() && before.every != settings_.every) loop_.set_timer(*this, loop_.now());
  }

 private:
  [[nodiscard]] const std::string& name() const {
    return settings_.srv.empty() ? settings_.dns : settings_.srv;
  }

  void on_timer() override {
    // An SRV member stays a name, which the resolver follows: its place and its journal outlive its address.
    if (!settings_.srv.empty())
      return dns_.find_service(name(), std::bind_front(&Discovery::on_answer, this));
    dns_.find_addresses(name(), last_addresses_, [this](const DnsAnswer<Ip>& answer) {
      if (answer.error.empty()) last_addresses_ = answer.records;
      DnsAnswer<config::Address> servers{.error = answer.error};
      for (const Ip& ip : answer.records) servers.records.push_back({ip.to_string(), settings_.port});
      on_answer(servers);
    });
  }

  void on_answer(const DnsAnswer<config::Address>& answer) {
    resolver_.note_outcome(name(), answer.error, last_error_);
    if (answer.error.empty()) update(answer.records);
    const Duration pause = settings_.every;
    loop_.set_timer(*this, loop_.now() + (members_.empty() ? std::min(pause, retry_while_empty) : pause));
  }

  void update(const std::vector<config::Address>& listed) {
    std::map<config::Address, std::optional<TimePoint>, MemberOrder> next;
    for (const auto& address : listed) next[address] = std::nullopt;
    for (const auto& [address, vanished_at] : members_) {
      if (next.contains(address)) continue;
      if (!vanished_at) log::warn("{} no longer lists {}", name(), address.text());
      const TimePoint since = vanished_at.value_or(loop_.now());
      if (loop_.now() < since + settings_.grace) next[address] = since;
    }
    if (next.size() != members_.size()) log::info("{} now has {} servers", name(), next.size());
    members_ = std::move(next);

    routing::Membership membership;
    for (const auto& [address, vanished_at] : members_) {
      if (vanished_at) membership.vanished.push_back(membership.members.size());
      membership.members.push_back({address});
    }
    report_(std::move(membership));
  }

  EventLoop& loop_;
  Resolver& resolver_;
  config::Discover settings_;
  Report report_;
  std::map<config::Address, std::optional<TimePoint>, MemberOrder> members_;  // with when each vanished
  std::vector<Ip> last_addresses_;
  std::string last_error_;
  DnsClient dns_;  // its own, so that no answer outlives this
};

}  // namespace

std::unique_ptr<MemberSource> make_discovery(EventLoop& loop, Resolver& resolver, config::Discover settings,
                                             MemberSource::Report report) {
  return std::make_unique<Discovery>(loop, resolver, std::move(settings), std::move(report));
}

}  // namespace sluice::net
