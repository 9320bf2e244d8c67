// Keeps the addresses of host names fresh, on the control thread, and tells its subscribers of each change.
// A look-up that fails leaves the last answer standing.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "proxy/net/dns/dns_client.h"
#include "routing/core/plan.h"

namespace sluice::net {

class Resolver final : routing::Timer {
 public:
  // No answer means that the name is no longer followed.
  using Subscriber = std::function<void(const std::string& host, const std::optional<DnsAnswer<Ip>>&)>;

  Resolver(EventLoop& loop, std::function<void()> on_failed_lookup)
      : loop_(loop), on_failed_lookup_(std::move(on_failed_lookup)) {}

  // Before any name is followed.
  void subscribe(Subscriber subscriber) { subscribers_.push_back(std::move(subscriber)); }
  // Follows the names of the plan's servers.
  void follow(const routing::Plan& plan);
  // A connection is being made to this host, listed or not. The only call that other threads may make.
  void want(const std::string& host);

  // Counts a look-up that failed, and logs when its outcome differs from the one before, kept in
  // `last_error`.
  void note_outcome(const std::string& name, const std::string& error, std::string& last_error);

 private:
  struct Name {
    std::optional<config::Address> nameserver;
    Duration every = 5s;
    DnsAnswer<Ip> answer;
    std::string last_error;
    TimePoint asked_at = TimePoint::min();
    TimePoint wanted_until = TimePoint::min();  // the greatest time while the plan lists it
    bool asking = false;                        // or queued to
  };

  void on_timer() override;
  void refresh(const std::string& host, Name& name, Duration if_older_than);
  void ask_queued();
  void on_answer(const std::string& host, DnsAnswer<Ip> answer);

  EventLoop& loop_;
  std::function<void()> on_failed_lookup_;
  std::vector<Subscriber> subscribers_;
  std::map<std::string, Name> names_;
  std::deque<std::string> queued_;
  std::size_t under_way_ = 0;  // not counting those that have proved slow
  TimePoint last_asked_at_;
  std::map<std::string, DnsClient> clients_;  // by nameserver
};

}  // namespace sluice::net
