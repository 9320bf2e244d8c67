// One connection of the load generator: TCP or a Unix socket, with or without TLS. It blocks while it
// connects, and never afterwards.
#pragma once

#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "bench/bytes.h"
#include "bench/load/options.h"

namespace sluice::bench {

// A silence this long ends the run.
inline constexpr int patience_seconds = 20;

inline int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  int number() const { return number_; }

 private:
  int number_;
};

// Where and how to connect.
struct Target {
  explicit Target(const LoadOptions& options);

  sockaddr_storage address{};
  socklen_t address_size = 0;
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls{nullptr, SSL_CTX_free};
  bool asks_for_resp3;
};

class Stream {
 public:
  explicit Stream(const Target& target);

  int descriptor() const { return socket_.number(); }
  // Each moves what it can, and returns false when the connection is lost.
  bool send(Buffer& output);
  bool receive(Buffer& input);

 private:
  void switch_to_resp3();
  bool would_block(long result) const;

  Descriptor socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
};

}  // namespace sluice::bench
