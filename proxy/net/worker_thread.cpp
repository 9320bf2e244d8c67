#include "proxy/net/worker_thread.h"

#include <pthread.h>

#include "proxy/net/tls/tls_stream.h"

namespace sluice::net {

WorkerThread::WorkerThread(routing::Shared& shared, std::size_t index, pipeline::Protocols protocols,
                           Resolver& resolver)
    : dialer_(loop_, resolver, [this](const std::string& host) { worker_->reconnect(host); }),
      worker_(std::make_unique<pipeline::Worker>(loop_, shared, index, dialer_, protocols)),
      thread_([this, index] {
        ::pthread_setname_np(::pthread_self(), ("worker-" + std::to_string(index)).c_str());
        worker_->web = &web_.emplace(*worker_);
        loop_.run();
        web_.reset();
        memory::keep_spares(0);
        worker_.reset();
        memory::drop_spares();
      }) {}

WorkerThread::~WorkerThread() {
  loop_.post([this] { worker_->stop(); });
  loop_.quit();
  thread_.join();
}

void WorkerThread::install(std::shared_ptr<const routing::Plan> plan, std::shared_ptr<TlsContexts> contexts,
                           std::function<void()> on_drained) {
  contexts_ = std::move(contexts);
  dialer_.configure(plan->table->limits.dead_peer, contexts_);
  worker_->install(std::move(plan), std::move(on_drained));
}

void WorkerThread::adopt(const config::Listener& listener, Descriptor socket) {
  auto plain = std::make_unique<SocketStream>(loop_, std::move(socket));
  // A newer table may have been installed since the client was accepted.
  const routing::ListenerRoutes* newest = worker_->router().listener(listener.listen);
  if (newest == nullptr || !newest->settings().tls) return worker_->adopt(listener.listen, std::move(plain));
  constexpr Duration time_for_handshake = 5s;
  const auto patience = std::min<Duration>(time_for_handshake, worker_->plan().table->limits.dead_peer);
  worker_->adopt(listener.listen,
                 secure(loop_, std::move(plain), contexts_->for_client(*newest->settings().tls), patience));
}

}  // namespace sluice::net
