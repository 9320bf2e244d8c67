// The keys of `auth` and `tls`.
#include "config/keys/keys.h"
#include "config/text.h"

namespace sluice::config {
namespace {

void finish_auth(const Place& place, Auth& /*auth*/) { require_one_of(place, {"password", "password_file"}); }

void finish_pool_tls(const Place& place, Tls& tls) {
  if (tls.cert.empty() == tls.key.empty()) return;
  place.refuse("a client certificate needs both `cert` and `key`; add the other one");
}

}  // namespace

Type<std::optional<Auth>> auth_type() {
  auto from_file =
      key("password_file", &Auth::password, watched_file_content(), "A file that holds the password.");
  from_file.show = [](const Auth& /*auth*/) { return json::value(); };
  auto type = maybe(mapping<Auth>({key("user", &Auth::user, some_text(), "The user name."),
                                   key("password", &Auth::password, some_text(), "The password."), from_file},
                                  finish_auth, Strays::secrets));
  type.schema = either_schema(std::move(type.schema), word_index({"none"}).schema);
  type.read = [read = std::move(type.read)](const Place& place, std::optional<Auth>& auth) {
    if (place.node().kind != Node::Kind::scalar) return read(place, auth);
    const auto text = place.text("");
    if (text && lower_case(*text) != "none") read(place, auth);
  };
  return type;
}

Type<std::optional<Tls>> pool_tls_type() {
  return switchable(
      mapping<Tls>({key("ca", &Tls::ca, watched_file(),
                        "The roots that sign the servers' certificates, in place of the system's."),
                    key("cert", &Tls::cert, watched_file(), "A client certificate to show the servers."),
                    key("key", &Tls::key, watched_file(), "The private key of `cert`."),
                    key("server_name", &Tls::server_name, host_name(),
                        "The name to ask for and verify, in place of the host.")},
                   finish_pool_tls));
}

Type<std::optional<Tls>> listener_tls_type() {
  return switchable(
      mapping<Tls>({key("ca", &Tls::ca, watched_file(), "Demands client certificates signed by these roots."),
                    key("cert", &Tls::cert, watched_file(), "The listener's certificate chain.").required(),
                    key("key", &Tls::key, watched_file(), "The private key of `cert`.").required()}));
}

}  // namespace sluice::config
