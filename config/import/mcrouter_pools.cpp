#include "config/import/mcrouter_pools.h"

#include <fmt/format.h>

#include "config/load.h"
#include "config/values.h"

namespace sluice::config {
namespace {

// "host:port", then perhaps ":protocol" and ":security". Returns the address and whatever follows it.
std::pair<Address, std::string_view> mcrouter_server(const json::value& server, const std::string& where) {
  const std::string_view text = server.is_string() ? std::string_view(server.get_string()) : "";
  const auto before_port = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  const auto location = text.substr(0, text.find(':', before_port + 1));
  const auto address = parse_address(location);
  if (!address) throw Error(fmt::format("{}: not a server's address; write \"HOST:PORT\"", where));
  return {*address, text.substr(location.size())};
}

}  // namespace

json::value Properties::take(std::string_view key) {
  auto* const found = left_.find(key);
  if (found == left_.end()) return nullptr;
  auto value = std::move(found->value());
  left_.erase(found);
  return value;
}

json::value Properties::take(std::string_view key, json::kind kind) {
  auto value = take(key);
  if (value.kind() != kind)
    throw Error(fmt::format("{}: needs a JSON {}", where(key), std::string_view(to_string(kind))));
  return value;
}

double Properties::take_number(std::string_view key) {
  const auto value = take(key);
  if (!value.is_number()) throw Error(fmt::format("{}: needs a JSON number", where(key)));
  return value.to_number<double>();
}

void Properties::note_the_rest(Draft& draft) const {
  for (const auto& entry : left_) draft.note(where(entry.key()), "not carried over");
}

Properties properties_of(const json::value& value, const std::string& where) {
  if (!value.is_object())
    throw Error(fmt::format("{}: needs a JSON object", where.empty() ? "the file" : where));
  return {value.get_object(), where};
}

void McrouterPools::define(const std::string& name, Properties pool) {
  if (names_.contains(name)) return;
  json::array servers;
  bool uses_tls = pool.take("use_ssl") == true;
  const auto listed = pool.take("servers", json::kind::array);
  for (const auto& server : listed.get_array()) {
    const auto [address, options] =
        mcrouter_server(server, fmt::format("{}[{}]", pool.where("servers"), servers.size()));
    uses_tls |=
        options.find(":ssl") != std::string_view::npos || options.find(":tls") != std::string_view::npos;
    if (options.starts_with(":caret") || options.starts_with(":thrift")) {
      draft_.note(pool.where("servers"), "Sluice speaks the text protocol to these servers");
    }
    servers.emplace_back(literal(address.text()));
  }
  if (const auto security = pool.take("security_mech"); !security.is_null()) uses_tls |= security != "plain";
  if (const auto protocol = pool.take("protocol"); !protocol.is_null() && protocol != "ascii") {
    draft_.note(pool.where("protocol"), "not carried over; Sluice speaks the text protocol to servers");
  }

  json::object written{{"protocol", "memcached"}, {"servers", std::move(servers)}};
  if (pool.has("server_timeout"))
    written["timeout"] = fmt::format("{:.0f}ms", pool.take_number("server_timeout"));
  if (uses_tls) {
    written["tls"] = true;
    draft_.note(pool.where(),
                "uses TLS; add `tls.ca` unless the system's roots sign the servers' certificates");
  }
  pool.note_the_rest(draft_);
  draft_.pools[names_[name] = draft_.claim_name(name)] = std::move(written);
}

const std::string& McrouterPools::whole(const std::string& name, const std::string& where) const {
  const auto found = names_.find(name);
  if (found == names_.end()) throw Error(fmt::format("{}: there is no pool \"{}\"", where, name));
  return found->second;
}

const std::vector<std::string>& McrouterPools::one_by_one(const std::string& name, const std::string& where) {
  const auto& own_name = whole(name, where);
  auto& singles = singles_[name];
  if (!singles.empty()) return singles;
  auto pool = draft_.pools.at(own_name).as_object();
  const auto servers = pool.at("servers").as_array();
  for (const auto& server : servers) {
    pool["servers"].emplace_array().push_back(server);
    singles.push_back(draft_.claim_name(fmt::format("{}-{}", own_name, singles.size())));
    draft_.pools[singles.back()] = pool;
  }
  return singles;
}

}  // namespace sluice::config
