#include <fmt/format.h>

#include <map>
#include <vector>

#include "config/rules/rules.h"
#include "config/values.h"

namespace sluice::config {
namespace {

// The addresses that take the same port on every interface. IPv6's takes IPv4 too.
std::vector<std::string> wildcards_of(const Address& address) {
  std::vector wildcards{canonical({"::", address.port, address.path})};
  if (address.host.find(':') == std::string::npos)
    wildcards.push_back(canonical({"0.0.0.0", address.port, address.path}));
  return wildcards;
}

class BoundAddresses {
 public:
  // Who would get a connection to `address` on this machine, if anyone.
  [[nodiscard]] const std::string* owner(const Address& address) const {
    auto found = owners_.find(canonical(address));
    for (const std::string& wildcard : wildcards_of(address)) {
      if (found == owners_.end()) found = owners_.find(wildcard);
    }
    return found == owners_.end() ? nullptr : &found->second;
  }

  void bind(const Address& address, const std::string& name, const Place& place) {
    const auto* other = owner(address);
    // For a wildcard, any address under it is in the way too.
    const auto covered = under_wildcard_.find(canonical(address));
    if (other == nullptr && covered != under_wildcard_.end()) other = &covered->second;
    if (other != nullptr)
      place.refuse(fmt::format("{} is already used by {}; choose another address", address.text(), *other));
    owners_.emplace(canonical(address), name);
    for (const std::string& wildcard : wildcards_of(address)) under_wildcard_.emplace(wildcard, name);
  }

 private:
  std::map<std::string, std::string> owners_;
  std::map<std::string, std::string> under_wildcard_;
};

}  // namespace

void check_addresses(const Place& root, const Table& table) {
  BoundAddresses bound;
  const auto listeners = root.at("listeners");
  for (std::size_t i = 0; i < table.listeners.size(); ++i) {
    const auto& listener = table.listeners[i];
    bound.bind(listener.listen, fmt::format("listener \"{}\"", listener.name), listeners.at(i).at("listen"));
  }
  if (table.admin.listen) bound.bind(*table.admin.listen, "the admin port", root.at("admin").at("listen"));

  for (const auto& [name, pool] : table.pools) {
    for (std::size_t i = 0; i < pool.servers.size(); ++i) {
      const auto& address = pool.servers[i].address;
      const auto* owner = is_local(address) ? bound.owner(address) : nullptr;
      if (owner == nullptr) continue;
      root.at("pools").at(name).at("servers").at(i).refuse(
          fmt::format("{} is the address of {}, so requests would loop; give the proxy another port",
                      address.text(), *owner));
    }
  }
}

}  // namespace sluice::config
