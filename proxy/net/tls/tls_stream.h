// TLS as a Stream around a socket's.
#pragma once

#include <memory>
#include <optional>

#include "proxy/net/socket_stream.h"
#include "proxy/net/tls/tls_contexts.h"
#include "proxy/pipeline/stream.h"
#include "routing/core/loop.h"

namespace sluice::net {

// Toward a server `plain` is still connecting, and `on_writable` fires once the handshake has ended. A
// client's handshake shows only as reads that would block, and fails after `patience`.
// Many peers close with no alert, so that reads as an ordinary end, but `failure` then tells of it.
std::unique_ptr<pipeline::Stream> secure(routing::Loop& loop, std::unique_ptr<SocketStream> plain,
                                         TlsSession session, std::optional<Duration> patience = std::nullopt);

}  // namespace sluice::net
