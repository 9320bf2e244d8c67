// The certificates and keys of one route table, read from their files. Each reload reads them anew, and a
// connection keeps the ones that it began with.
#pragma once

#include <openssl/types.h>

#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <tuple>

#include "config/table.h"

namespace sluice::net {

class TlsError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct TlsDeleter {
  void operator()(SSL* session) const;
  void operator()(SSL_CTX* context) const;
};
using TlsSession = std::unique_ptr<SSL, TlsDeleter>;

// Empties this thread's queue of OpenSSL errors, and describes the first.
std::string take_tls_error();

class TlsContexts {
 public:
  // Throws TlsError, which names the key and the file.
  explicit TlsContexts(const config::Table& table);

  // Any thread may call these. Settings that the table does not hold are read on first use, which may throw.
  TlsSession for_client(const config::Tls& tls);
  // The session verifies the server's certificate and name.
  TlsSession for_server(const config::Tls& tls, const config::Address& server);

 private:
  enum class Role : std::uint8_t { accepting, connecting };

  SSL_CTX* context(Role role, const config::Tls& tls, const std::string& place = "tls");

  std::mutex mutex_;
  std::map<std::tuple<Role, std::string, std::string, std::string>, std::unique_ptr<SSL_CTX, TlsDeleter>>
      contexts_;
};

}  // namespace sluice::net
