// Reads and validates a route table.
#pragma once

#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>

#include "config/table.h"

namespace sluice::config {

// `what()` holds one line per mistake: "FILE:LINE: KEY: problem; fix". It never holds a secret.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// `before_reading` hears of the table and of each password or certificate file, even in a load that fails.
Table load_file(const std::string& path, const std::function<void(const std::string&)>& before_reading = {});
// `path` names the text in errors, and relative file names in it are taken from its directory.
Table load_text(const std::string& text, const std::string& path,
                const std::function<const char*(const char*)>& environment = std::getenv);

// Throws when `next` must not replace the running table, because it would move the keys of a pool that
// is not a cache, or the home of some replicas.
void check_reload(const Table& running, const Table& next);

// What a running listener becomes in `next`: the one of its name, or else the one at its address, or null.
const Listener* successor_of(const Listener& listener, const Table& next);

// Whether a client that `before` let in has yet to show what `after` asks for: a password where there was
// none, TLS, or a certificate. A new password or CA in place of an old one is only a rotation.
bool demands_more(const Listener& before, const Listener& after);

// Whether each key stays with the same member, though a named member may have a new address.
bool keeps_placement(const Pool& before, const Pool& after);

}  // namespace sluice::config
