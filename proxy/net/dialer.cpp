#include "proxy/net/dialer.h"

#include <algorithm>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>

#include "proxy/net/tls/tls_stream.h"

namespace sluice::net {

Dialer::Dialer(EventLoop& loop, Resolver& resolver, std::function<void(const std::string&)> on_moved)
    : loop_(loop), resolver_(resolver), on_moved_(std::move(on_moved)) {
  resolver.subscribe([this](const std::string& name, const std::optional<DnsAnswer<Ip>>& answer) {
    loop_.post([this, name, answer] { learn(name, answer); });
  });
}

void Dialer::configure(Duration dead_peer, std::shared_ptr<TlsContexts> contexts) {
  dead_peer_ = dead_peer;
  contexts_ = std::move(contexts);
}

std::unique_ptr<pipeline::Stream> Dialer::connect(const config::Address& address,
                                                  const std::optional<config::Tls>& tls,
                                                  pipeline::StreamEvents& events) {
  std::unique_ptr<pipeline::Stream> stream;
  try {
    if (tls) {
      TlsSession session = contexts_->for_server(*tls, address);
      stream = secure(loop_, open_socket(address), std::move(session));
    } else {
      stream = open_socket(address);
    }
  } catch (const TlsError& error) {
    auto failed = std::make_unique<SocketStream>(loop_);
    failed->fail(routing::Fault::tls, std::string("cannot be reached: ") + error.what());
    stream = std::move(failed);
  }
  stream->deliver_to(events);
  return stream;
}

std::unique_ptr<SocketStream> Dialer::open_socket(const config::Address& address) {
  const std::optional<Ip> ip = parse_ip(address.host);
  if (ip || address.is_unix()) {
    auto stream = std::make_unique<SocketStream>(loop_);
    stream->connect({ip ? Endpoint(asio::ip::tcp::endpoint(*ip, address.port))
                        : Endpoint(asio::local::stream_protocol::endpoint(address.path))},
                    dead_peer_);
    return stream;
  }
  auto stream = std::make_unique<NamedStream>(loop_, address.port);
  Host& host = hosts_[address.host];
  host.waiting.push_back(*stream);
  connect_waiting(host);
  resolver_.want(address.host);
  return stream;
}

void Dialer::learn(const std::string& name, const std::optional<DnsAnswer<Ip>>& answer) {
  Host& host = hosts_[name];
  const auto before = std::exchange(host.answer, answer);
  connect_waiting(host);
  if (answer && before && !before->records.empty()) on_moved_(name);
  if (!answer && host.waiting.empty()) hosts_.erase(name);
}

void Dialer::connect_waiting(Host& host) const {
  if (!host.answer) return;
  for (NamedStream& stream : host.waiting) {
    std::vector<Endpoint> endpoints;
    for (const Ip& ip : host.answer->records)
      endpoints.emplace_back(asio::ip::tcp::endpoint(ip, stream.port));
    if (endpoints.empty()) {
      stream.fail(routing::Fault::connect, "has no address: " + host.answer->error);
    } else {
      stream.hosts_first = host.first;
      stream.first = *host.first % endpoints.size();
      std::ranges::rotate(endpoints, endpoints.begin() + static_cast<std::ptrdiff_t>(stream.first));
      stream.connect(std::move(endpoints), dead_peer_);
    }
  }
  host.waiting.clear();
}

}  // namespace sluice::net
