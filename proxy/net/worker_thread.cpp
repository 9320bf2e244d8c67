#include "proxy/net/worker_thread.h"

#include <pthread.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>

#include "proxy/net/socket_stream.h"

namespace sluice::net {

WorkerThread::WorkerThread(routing::Shared& shared, std::size_t index, pipeline::Protocols protocols)
    : worker_(
          std::make_unique<pipeline::Worker>(loop_, shared, index, static_cast<Network&>(*this), protocols)),
      thread_([this, index] {
        ::pthread_setname_np(::pthread_self(), ("worker-" + std::to_string(index)).c_str());
        loop_.run();
        memory::keep_spares(0);
        worker_.reset();
        memory::drop_spares();
      }) {}

WorkerThread::~WorkerThread() {
  loop_.post([this] { worker_->stop(); });
  loop_.quit();
  thread_.join();
}

void WorkerThread::adopt(const config::Listener& listener, Descriptor socket) {
  worker_->adopt(listener.listen, std::make_unique<SocketStream>(loop_, std::move(socket)));
}

std::unique_ptr<pipeline::Stream> WorkerThread::connect(const config::Address& address,
                                                        const std::optional<config::Tls>& /*tls*/,
                                                        pipeline::StreamEvents& events) {
  auto stream = std::make_unique<SocketStream>(loop_);
  stream->deliver_to(events);
  const Duration dead_peer = worker_->plan().table->limits.dead_peer;
  boost::system::error_code is_a_name;
  const auto ip = asio::ip::make_address(address.host, is_a_name);
  if (address.is_unix()) {
    stream->connect({asio::local::stream_protocol::endpoint(address.path)}, dead_peer);
  } else if (is_a_name) {
    stream->fail("has no address");
  } else {
    stream->connect({asio::ip::tcp::endpoint(ip, address.port)}, dead_peer);
  }
  return stream;
}

}  // namespace sluice::net
