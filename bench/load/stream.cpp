// Plain system calls rather than Asio: the generator shares a core with what it measures.
#include "bench/load/stream.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <sys/un.h>

#include <stdexcept>

namespace sluice::bench {
namespace {

void require_tls(int result, const char* step) {
  if (result == 1) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  throw std::runtime_error(std::string(step) + ": " + (reason ? reason : "failed"));
}

template <typename Value>
void set_option(int socket, int level, int name, const Value& value) {
  checked(::setsockopt(socket, level, name, &value, sizeof value), "setsockopt");
}

}  // namespace

Target::Target(const LoadOptions& options) : asks_for_resp3(options.wire == Wire::resp3) {
  const auto colon = options.address.find(':');
  const auto host = options.address.substr(0, colon);
  const auto rest = options.address.substr(colon + 1);
  const auto store = [this](const auto& specific) {
    std::memcpy(&address, &specific, sizeof specific);
    address_size = sizeof specific;
  };
  sockaddr_un local{.sun_family = AF_UNIX};
  sockaddr_in internet{.sin_family = AF_INET,
                       .sin_port = htons(static_cast<std::uint16_t>(leading_number(rest)))};
  if (host == "unix" && rest.size() < sizeof local.sun_path) {
    rest.copy(local.sun_path, rest.size());
    store(local);
  } else if (::inet_pton(AF_INET, host.c_str(), &internet.sin_addr) == 1) {
    store(internet);
  } else {
    throw std::invalid_argument("the address must be IPV4:PORT or unix:PATH");
  }

  if (options.tls_ca.empty()) return;
  tls.reset(SSL_CTX_new(TLS_client_method()));
  require_tls(SSL_CTX_load_verify_file(tls.get(), options.tls_ca.c_str()), "reading the CA");
  SSL_CTX_set_verify(tls.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_mode(tls.get(), SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(tls.get(), 1);
}

Stream::Stream(const Target& target)
    : socket_(checked(::socket(target.address.ss_family, SOCK_STREAM, 0), "socket")) {
  if (target.address.ss_family == AF_INET) set_option(descriptor(), IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(descriptor(), SOL_SOCKET, SO_RCVTIMEO, timeval{.tv_sec = patience_seconds});
  checked(::connect(descriptor(), reinterpret_cast<const sockaddr*>(&target.address), target.address_size),
          "connect");
  if (target.tls) {
    tls_.reset(SSL_new(target.tls.get()));
    SSL_set_fd(tls_.get(), descriptor());
    require_tls(SSL_connect(tls_.get()), "TLS handshake");
  }
  if (target.asks_for_resp3) switch_to_resp3();
  checked(::fcntl(descriptor(), F_SETFL, O_NONBLOCK), "fcntl");
}

// The PING marks the end of HELLO's reply, which then needs no parsing.
void Stream::switch_to_resp3() {
  Buffer buffer;
  buffer.append("*2\r\n$5\r\nHELLO\r\n$1\r\n3\r\n*1\r\n$4\r\nPING\r\n");
  send(buffer);
  for (std::size_t before = 0; receive(buffer) && buffer.view().size() > before;
       before = buffer.view().size()) {
    if (!buffer.view().starts_with('%')) break;
    if (buffer.view().ends_with("+PONG\r\n")) return;
  }
  throw std::runtime_error("HELLO 3 was refused");
}

bool Stream::would_block(long result) const {
  if (!tls_) return result < 0 && errno == EAGAIN;
  const int error = SSL_get_error(tls_.get(), static_cast<int>(result));
  return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

bool Stream::send(Buffer& output) {
  const auto bytes = output.view();
  const long sent = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                         : ::send(descriptor(), bytes.data(), bytes.size(), 0);
  if (sent <= 0) return would_block(sent);
  output.consume(sent);
  return true;
}

bool Stream::receive(Buffer& input) {
  // Polling does not report what OpenSSL has already taken from the socket.
  do {
    const auto space = input.read_space();
    const long received = tls_ ? SSL_read(tls_.get(), space.data(), static_cast<int>(space.size()))
                               : ::recv(descriptor(), space.data(), space.size(), 0);
    if (received <= 0) return would_block(received);
    input.commit_read(received);
  } while (tls_ && SSL_has_pending(tls_.get()));
  return true;
}

}  // namespace sluice::bench
