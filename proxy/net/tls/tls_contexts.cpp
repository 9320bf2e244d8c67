#include "proxy/net/tls/tls_contexts.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <system_error>

#include "config/text.h"
#include "proxy/net/tls/tls_memory.h"

namespace sluice::net {
namespace {

void require_tls(bool succeeded, const std::string& failure) {
  if (!succeeded) throw TlsError(fmt::format("{} ({})", failure, take_tls_error()));
}

// Read once: parsing them takes far longer than the rest of a reload.
X509_STORE* system_roots() {
  static X509_STORE* const roots = [] {
    X509_STORE* store = ::X509_STORE_new();
    // They would take most of what a small `limits.memory` leaves for requests.
    without_counting_tls_memory([store] { ::X509_STORE_set_default_paths(store); });
    return store;
  }();
  return roots;
}

void tune_context(SSL_CTX* context) {
  // The system's openssl.cnf may have asked for more.
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // Connections are long-lived, so resuming them would save little, and it would skip verification.
  ::SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  ::SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(context, 1);
  ::SSL_CTX_set_default_read_buffer_len(context, tls_read_buffer);
  // Otherwise an encrypted key would prompt on the terminal.
  ::SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
}

void load_identity(SSL_CTX* context, const config::Tls& tls, const std::string& place) {
  // The key goes first, so that a certificate that does not match it is told apart from a bad file.
  require_tls(
      ::SSL_CTX_use_PrivateKey_file(context, tls.key.c_str(), SSL_FILETYPE_PEM) == 1,
      fmt::format("{}.key: {} must hold a private key in PEM form, with no passphrase", place, tls.key));
  require_tls(::SSL_CTX_use_certificate_chain_file(context, tls.cert.c_str()) == 1,
              fmt::format("{}.cert: {} must hold a certificate chain in PEM form", place, tls.cert));
  if (::SSL_CTX_check_private_key(context) == 1) return;
  ::ERR_clear_error();
  throw TlsError(fmt::format("{}.key: {} is not the key of the certificate in {}", place, tls.key, tls.cert));
}

void load_roots(SSL_CTX* context, const std::string& file, const std::string& place) {
  require_tls(::SSL_CTX_load_verify_file(context, file.c_str()) == 1,
              fmt::format("{}.ca: {} must hold certificates in PEM form", place, file));
  // What the operator names is trusted, even if it is an intermediate.
  ::X509_VERIFY_PARAM_set_flags(::SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
}

TlsSession new_session(SSL_CTX* context) {
  TlsSession session(::SSL_new(context));
  require_tls(session != nullptr, "cannot start TLS");
  return session;
}

}  // namespace

void TlsDeleter::operator()(SSL* session) const { ::SSL_free(session); }
void TlsDeleter::operator()(SSL_CTX* context) const { ::SSL_CTX_free(context); }

std::string take_tls_error() {
  const auto code = ::ERR_get_error();
  ::ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ::ERR_reason_error_string(code);
  return reason == nullptr ? "no reason given" : reason;
}

TlsContexts::TlsContexts(const config::Table& table) {
  for (const auto& [name, pool] : table.pools) {
    if (pool.tls) context(Role::connecting, *pool.tls, "pools." + name + ".tls");
  }
  for (const config::Listener& listener : table.listeners) {
    const std::string place = "listeners." + listener.name;
    if (listener.tls) context(Role::accepting, *listener.tls, place + ".tls");
    for (const config::Route& route : listener.routes) {
      if (route.origin && config::lower_case(route.origin->url).starts_with("https:"))
        context(Role::connecting, {.ca = route.origin->ca}, place + ".routes.origin");
    }
  }
}

SSL_CTX* TlsContexts::context(Role role, const config::Tls& tls, const std::string& place) {
  const std::scoped_lock lock(mutex_);
  auto& kept = contexts_[{role, tls.ca, tls.cert, tls.key}];
  if (kept) return kept.get();

  std::unique_ptr<SSL_CTX, TlsDeleter> made(::SSL_CTX_new(::TLS_method()));
  require_tls(made != nullptr, place + ": cannot start TLS");
  tune_context(made.get());
  if (!tls.cert.empty()) load_identity(made.get(), tls, place);
  if (!tls.ca.empty()) load_roots(made.get(), tls.ca, place);
  if (role == Role::connecting) {
    if (tls.ca.empty()) ::SSL_CTX_set1_cert_store(made.get(), system_roots());
    ::SSL_CTX_set_verify(made.get(), SSL_VERIFY_PEER, nullptr);
  } else if (!tls.ca.empty()) {
    ::SSL_CTX_set_verify(made.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    ::SSL_CTX_set_client_CA_list(made.get(), ::SSL_load_client_CA_file(tls.ca.c_str()));
  }
  ::ERR_clear_error();
  kept = std::move(made);
  return kept.get();
}

TlsSession TlsContexts::for_client(const config::Tls& tls) {
  TlsSession session = new_session(context(Role::accepting, tls));
  ::SSL_set_accept_state(session.get());
  return session;
}

TlsSession TlsContexts::for_server(const config::Tls& tls, const config::Address& server) {
  std::string name = tls.server_name.empty() ? server.host : tls.server_name;
  if (name.ends_with('.')) name.pop_back();
  // An empty name would turn the check off.
  if (name.empty()) name = "localhost";

  TlsSession session = new_session(context(Role::connecting, tls));
  ::SSL_set_connect_state(session.get());
  X509_VERIFY_PARAM* checks = ::SSL_get0_param(session.get());
  if (::X509_VERIFY_PARAM_set1_ip_asc(checks, name.c_str()) == 1) return session;
  ::X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  require_tls(::X509_VERIFY_PARAM_set1_host(checks, name.data(), name.size()) == 1 &&
                  SSL_set_tlsext_host_name(session.get(), name.data()) == 1,
              "cannot ask for the name " + name);
  return session;
}

}  // namespace sluice::net
