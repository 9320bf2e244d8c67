// Asks DNS questions through c-ares, on an event loop. No answer is given from inside a call.
#pragma once

#include <boost/asio/ip/address.hpp>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/table.h"
#include "proxy/net/event_loop.h"

struct ares_channeldata;

namespace sluice::net {

using Ip = asio::ip::address;

// Empty for a host name.
std::optional<Ip> parse_ip(const std::string& host);

// Holds records or an error, never both or neither. Records are sorted, so their order in DNS decides
// nothing.
template <class Record>
struct DnsAnswer {
  std::vector<Record> records;
  std::string error;
  bool operator==(const DnsAnswer&) const = default;
};

class DnsClient final : routing::Timer {
 public:
  template <class Record>
  using Done = std::function<void(DnsAnswer<Record>)>;

  // With no `nameserver` it follows /etc/hosts and /etc/resolv.conf. With one, it asks that alone, and for
  // names exactly as written.
  DnsClient(EventLoop& loop, std::optional<config::Address> nameserver);
  // Questions under way are dropped unanswered.
  ~DnsClient();

  // A and AAAA records. `known` is the last answer: losing one of its families takes a clear "no" from DNS.
  void find_addresses(const std::string& name, const std::vector<Ip>& known, Done<Ip> done);
  // The targets of the SRV records of the best priority.
  void find_service(const std::string& name, Done<config::Address> done);

 private:
  struct Socket;
  struct Question;
  using Addresses = std::function<void(int status, std::vector<Ip>)>;

  void on_timer() override;
  void ask_for_addresses(const std::string& name, int family, Addresses done);
  int open();
  void close();
  void process(int readable, int writable);
  void watch(int descriptor, bool readable, bool writable);
  void await(const std::shared_ptr<Socket>& socket, bool writing);
  void conclude(std::function<void()> answer);

  EventLoop& loop_;
  const std::optional<config::Address> nameserver_;
  ares_channeldata* channel_ = nullptr;
  std::map<int, std::shared_ptr<Socket>> sockets_;
  std::vector<std::function<void()>> answers_;
  std::size_t unanswered_ = 0;
};

}  // namespace sluice::net
