// One loop's way to the network. It has its own copy of the resolver's answers, so it never waits for a lock.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "proxy/net/dns/resolver.h"
#include "proxy/net/socket_stream.h"
#include "proxy/net/tls/tls_contexts.h"

namespace sluice::net {

class Dialer final : public pipeline::Network {
 public:
  // Made on the control thread. Everything else, `on_moved` too, happens on `loop`.
  Dialer(EventLoop& loop, Resolver& resolver, std::function<void(const std::string& host)> on_moved);

  // Applies to the connections that are made from now on. It must come before the first.
  void configure(Duration dead_peer, std::shared_ptr<TlsContexts> contexts);

  std::unique_ptr<pipeline::Stream> connect(const config::Address& address,
                                            const std::optional<config::Tls>& tls,
                                            pipeline::StreamEvents& events) override;

 private:
  struct NamedStream final : SocketStream {
    NamedStream(EventLoop& loop, std::uint16_t its_port) : SocketStream(loop), port(its_port) {}
    // One that is given up while it connects may have met an address that never answers.
    ~NamedStream() override {
      if (connecting()) *hosts_first = first + 1;
    }

    std::uint16_t port;
    std::size_t first = 0;
    std::shared_ptr<std::size_t> hosts_first;
    routing::ListHook hook;
  };
  struct Host {
    std::optional<DnsAnswer<Ip>> answer;
    std::shared_ptr<std::size_t> first = std::make_shared<std::size_t>(0);  // of the addresses, to be tried
    routing::List<NamedStream, &NamedStream::hook> waiting;
  };

  std::unique_ptr<SocketStream> open_socket(const config::Address& address);
  void learn(const std::string& name, const std::optional<DnsAnswer<Ip>>& answer);
  void connect_waiting(Host& host) const;

  EventLoop& loop_;
  Resolver& resolver_;
  std::function<void(const std::string&)> on_moved_;
  Duration dead_peer_{};
  std::shared_ptr<TlsContexts> contexts_;
  std::map<std::string, Host> hosts_;
};

}  // namespace sluice::net
