#include "proxy/net/dns/dns_client.h"

#include <ares.h>
#include <arpa/nameser.h>

#include <algorithm>
#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <cstring>
#include <set>

#include "config/text.h"
#include "config/values.h"

// Newer versions of c-ares deprecate calls whose replacements Debian 12's lacks.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace sluice::net {
namespace {

constexpr Duration dns_timeout_check = 100ms;

template <class Record>
DnsAnswer<Record> dns_answer(int status, std::vector<Record> records) {
  if (status == ARES_SUCCESS && !records.empty()) return {std::move(records)};
  return {.error = ::ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status)};
}

std::vector<Ip> addresses_in(const ares_addrinfo* found) {
  std::set<Ip> addresses;
  for (const auto* node = found == nullptr ? nullptr : found->nodes; node != nullptr; node = node->ai_next) {
    asio::ip::tcp::endpoint endpoint;
    std::memcpy(endpoint.data(), node->ai_addr, node->ai_addrlen);
    addresses.insert(endpoint.address());
  }
  return {addresses.begin(), addresses.end()};
}

std::vector<config::Address> best_targets(const ares_srv_reply* first) {
  std::map<unsigned, std::set<std::pair<std::string, std::uint16_t>>> by_priority;
  for (const auto* record = first; record != nullptr; record = record->next) {
    // An empty target says that there is no such service.
    if (config::parse_address(config::Address{record->host, record->port}.text()))
      by_priority[record->priority].emplace(config::lower_case(record->host), record->port);
  }
  std::vector<config::Address> targets;
  if (by_priority.empty()) return targets;
  for (const auto& [host, port] : by_priority.begin()->second) targets.push_back({host, port});
  return targets;
}

// The family that `known` has and `found` lacks, or else AF_UNSPEC.
int lost_family(const std::vector<Ip>& known, const std::vector<Ip>& found) {
  const auto lost = [&](auto is_of_family) {
    return std::ranges::any_of(known, is_of_family) && std::ranges::none_of(found, is_of_family);
  };
  if (lost(&Ip::is_v4)) return AF_INET;
  return lost(&Ip::is_v6) ? AF_INET6 : AF_UNSPEC;
}

}  // namespace

std::optional<Ip> parse_ip(const std::string& host) {
  boost::system::error_code is_a_name;
  const Ip ip = asio::ip::make_address(host, is_a_name);
  return is_a_name ? std::nullopt : std::optional(ip);
}

// c-ares owns the descriptor. Both arrays are indexed by whether it is for writing.
struct DnsClient::Socket {
  asio::posix::stream_descriptor watched;
  std::array<bool, 2> wanted{};
  std::array<bool, 2> awaited{};
};

// Passes through c-ares as a plain pointer.
struct DnsClient::Question {
  DnsClient& client;
  Addresses addresses;
  Done<config::Address> targets;

  static void on_addresses(void* pointer, int status, int /*timeouts*/, ares_addrinfo* found) {
    const std::unique_ptr<Question> self(static_cast<Question*>(pointer));
    self->client.conclude(std::bind_front(std::move(self->addresses), status, addresses_in(found)));
    if (found != nullptr) ::ares_freeaddrinfo(found);
  }

  static void on_service(void* pointer, int status, int /*timeouts*/, unsigned char* reply, int size) {
    const std::unique_ptr<Question> self(static_cast<Question*>(pointer));
    ares_srv_reply* records = nullptr;
    if (status == ARES_SUCCESS) status = ::ares_parse_srv_reply(reply, size, &records);
    self->client.conclude(
        std::bind_front(std::move(self->targets), dns_answer(status, best_targets(records))));
    ::ares_free_data(records);
  }
};

DnsClient::DnsClient(EventLoop& loop, std::optional<config::Address> nameserver)
    : loop_(loop), nameserver_(std::move(nameserver)) {}

DnsClient::~DnsClient() { close(); }

void DnsClient::find_addresses(const std::string& name, const std::vector<Ip>& known, Done<Ip> done) {
  ask_for_addresses(name, AF_UNSPEC, [=, this, done = std::move(done)](int status, std::vector<Ip> found) {
    const int lost = lost_family(known, found);
    if (found.empty() || lost == AF_UNSPEC) return done(dns_answer(status, std::move(found)));
    // c-ares reports success when only one of its two questions was answered.
    ask_for_addresses(name, lost, [=](int second_status, std::vector<Ip> all) {
      const bool is_gone = second_status == ARES_ENODATA || second_status == ARES_ENOTFOUND;
      all.insert(lost == AF_INET ? all.end() : all.begin(), found.begin(), found.end());
      done(dns_answer(is_gone ? ARES_SUCCESS : second_status, std::move(all)));
    });
  });
}

void DnsClient::ask_for_addresses(const std::string& name, int family, Addresses done) {
  ++unanswered_;
  auto* question = new Question{*this, std::move(done)};
  if (const int status = open(); status != ARES_SUCCESS)
    return Question::on_addresses(question, status, 0, nullptr);
  const ares_addrinfo_hints hints{.ai_flags = ARES_AI_NOSORT, .ai_family = family};
  ::ares_getaddrinfo(channel_, name.c_str(), nullptr, &hints, Question::on_addresses, question);
}

void DnsClient::find_service(const std::string& name, Done<config::Address> done) {
  ++unanswered_;
  auto* question = new Question{*this, nullptr, std::move(done)};
  if (const int status = open(); status != ARES_SUCCESS)
    return Question::on_service(question, status, 0, nullptr, 0);
  ::ares_search(channel_, name.c_str(), ns_c_in, ns_t_srv, Question::on_service, question);
}

// Answers are given from the timer, where their receivers are free to ask again.
void DnsClient::conclude(std::function<void()> answer) {
  --unanswered_;
  answers_.push_back(std::move(answer));
  loop_.set_timer(*this, loop_.now());
}

void DnsClient::on_timer() {
  if (channel_ != nullptr) process(ARES_SOCKET_BAD, ARES_SOCKET_BAD);
  for (const auto& answer : std::exchange(answers_, {})) answer();
  // The next question then reads resolv.conf afresh.
  if (unanswered_ == 0) close();
  if (unanswered_ != 0 && !timer_set()) loop_.set_timer(*this, loop_.now() + dns_timeout_check);
}

int DnsClient::open() {
  if (!timer_set()) loop_.set_timer(*this, loop_.now() + dns_timeout_check);
  if (channel_ != nullptr) return ARES_SUCCESS;
  std::string dns_only = "b";
  ares_options options{};
  options.timeout = 1000;  // doubles with each try
  options.tries = 3;
  options.sock_state_cb_data = this;
  options.sock_state_cb = [](void* self, int descriptor, int readable, int writable) {
    static_cast<DnsClient*>(self)->watch(descriptor, readable != 0, writable != 0);
  };
  options.flags = ARES_FLAG_NOSEARCH;
  options.lookups = dns_only.data();
  const int as_written = nameserver_ ? ARES_OPT_FLAGS | ARES_OPT_LOOKUPS | ARES_OPT_DOMAINS : 0;
  int status = ::ares_init_options(&channel_, &options,
                                   ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB | as_written);
  if (status == ARES_SUCCESS && nameserver_)
    status = ::ares_set_servers_ports_csv(channel_, nameserver_->text().c_str());
  if (status != ARES_SUCCESS) close();
  return status;
}

void DnsClient::close() {
  if (channel_ != nullptr) ::ares_destroy(std::exchange(channel_, nullptr));
}

void DnsClient::process(int readable, int writable) { ::ares_process_fd(channel_, readable, writable); }

void DnsClient::watch(int descriptor, bool readable, bool writable) {
  auto& socket = sockets_[descriptor];
  if (!socket) socket = std::make_shared<Socket>(Socket{{loop_.context(), descriptor}});
  socket->wanted = {readable, writable};
  await(socket, false);
  await(socket, true);
  if (readable || writable) return;
  socket->watched.release();
  sockets_.erase(descriptor);
}

void DnsClient::await(const std::shared_ptr<Socket>& socket, bool writing) {
  using Watched = asio::posix::stream_descriptor;
  const std::size_t way = writing ? 1 : 0;
  if (!socket->wanted.at(way) || std::exchange(socket->awaited.at(way), true)) return;
  socket->watched.async_wait(writing ? Watched::wait_write : Watched::wait_read, [=, this](auto) {
    socket->awaited.at(way) = false;
    if (!socket->wanted.at(way)) return;
    loop_.read_clock();
    const int descriptor = socket->watched.native_handle();
    process(writing ? ARES_SOCKET_BAD : descriptor, writing ? descriptor : ARES_SOCKET_BAD);
    await(socket, writing);
  });
}

}  // namespace sluice::net

#pragma GCC diagnostic pop
