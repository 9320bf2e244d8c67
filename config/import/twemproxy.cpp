// Each twemproxy pool becomes a pool and a listener that place every key as before. One that cannot is left
// out and named, because it would come up with its keys out of reach.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "config/import/draft.h"
#include "config/load.h"
#include "config/reader/scalars.h"
#include "config/text.h"
#include "config/values.h"

namespace sluice::config {
namespace {

// twemproxy writes IPv6 with no brackets, and a Unix socket as a bare path.
std::optional<Address> twemproxy_address(std::string_view text) {
  if (text.starts_with('/')) return parse_address(fmt::format("unix:{}", text));
  if (auto address = parse_address(text)) return address;
  const auto colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  return parse_address(fmt::format("[{}]{}", text.substr(0, colon), text.substr(colon)));
}

// Splits "first rest" at the space.
std::pair<std::string_view, std::string_view> split_word(std::string_view text) {
  const auto first = text.substr(0, text.find(' '));
  return {first, trimmed(text.substr(first.size()))};
}

// "host:port:weight name" or "/path:weight name", the name being optional.
std::optional<Server> twemproxy_server(std::string_view text) {
  const auto [location, name] = split_word(text);
  const auto colon = location.rfind(':');
  const auto address = twemproxy_address(location.substr(0, colon));
  const auto weight = parse_number(location.substr(colon + 1));
  if (!address || !weight || *weight < 1 || *weight > UINT32_MAX) return std::nullopt;
  Server server{*address, std::string(name), static_cast<std::uint32_t>(*weight)};
  if (name.empty() && address->is_unix()) server.name = address->path + ':';  // its label in twemproxy
  return server;
}

json::value written_server(const Server& server) {
  const auto address = literal(server.address.text());
  if (server.name.empty() && server.weight == 1) return json::value(address);
  json::object written;
  written["address"] = address;
  if (!server.name.empty()) written["name"] = literal(server.name);
  if (server.weight != 1) written["weight"] = server.weight;
  return written;
}

class TwemproxyPool {
 public:
  TwemproxyPool(const Place& place, std::string title, Draft& draft)
      : place_(place), title_(std::move(title)), name_(draft.claim_name(title_)), draft_(draft) {}

  void import() {
    if (!read_settings()) return;
    const auto obstacle = carry_over();
    if (!obstacle.empty()) return draft_.note(title_, "LEFT OUT: " + obstacle);
    for (const auto& [key, text] : notes_) draft_.note(fmt::format("{}.{}", title_, key), text);
    for (const auto& entry : settings_)
      draft_.note(fmt::format("{}.{}", title_, entry.first),
                  "not carried over; Sluice has no such setting for a pool");
    draft_.pools[name_] = std::move(pool_);
    draft_.listeners[name_] = std::move(listener_);
  }

 private:
  bool read_settings() {
    if (!place_.expect(Node::Kind::mapping, "a twemproxy pool, with `listen` and `servers`")) return false;
    const auto mistakes_before = place_.mistake_count();
    const auto& children = place_.node().children;
    for (std::size_t i = 0; i < children.size(); ++i) {
      if (refuse_if_repeated(place_, i) || children[i].key == "servers") continue;
      if (place_.at(i).expect(Node::Kind::scalar, "one value"))
        settings_[children[i].key] = children[i].node->text;
    }
    const auto servers = place_.at("servers");
    if (!servers.expect(Node::Kind::list, "a list of HOST:PORT:WEIGHT")) return false;
    for (std::size_t i = 0; i < servers.node().children.size(); ++i) {
      const auto server = twemproxy_server(trimmed(servers.at(i).node().text));
      if (server) {
        servers_.push_back(*server);
      } else {
        servers.at(i).refuse_value(
            "is not a twemproxy server; write HOST:PORT:WEIGHT, then a name if it has one");
      }
    }
    return place_.mistake_count() == mistakes_before;
  }

  std::optional<std::string> take(const std::string& key) {
    auto entry = settings_.extract(key);
    return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
  }

  bool take_flag(const std::string& key) {
    const auto value = parse_flag(take(key).value_or("false"));
    if (!value) place_.at(key).refuse_value("is not true or false; write one of those");
    return value.value_or(false);
  }

  // Returns what stands in the way, if anything.
  std::string carry_over() {
    pool_["protocol"] = take_flag("redis") ? "redis" : "memcached";
    if (const auto database = take("redis_db").value_or("0"); database != "0") {
      return fmt::format(
          "with redis_db: {0}, clients would now reach database 0; make them SELECT {0}, remove "
          "that line and import again",
          database);
    }
    if (auto obstacle = carry_placement(); !obstacle.empty()) return obstacle;
    carry_health();
    carry_listener();
    Draft alone;
    alone.pools[name_] = pool_;
    alone.listeners[name_] = listener_;
    return alone.refusal();
  }

  std::string carry_placement() {
    const auto hash = take("hash").value_or("fnv1a_64");
    const auto distribution = take("distribution").value_or("ketama");
    const bool is_modulo = distribution == "modula";
    const bool is_crc = hash == (is_modulo ? "crc32" : "crc32a");
    if ((is_modulo || distribution == "ketama") && (is_crc || hash == "md5" || hash == "fnv1a_64")) {
      pool_["distribution"] = is_modulo ? "modulo" : "ketama";
      pool_["hash"] = is_crc ? "crc32" : hash;
    } else if (servers_.size() == 1) {
      notes_.emplace_back(
          "hash", fmt::format("{} with {} is not carried over, which moves no key on one server", hash,
                              distribution));
    } else {
      return fmt::format(
          "Sluice cannot place keys as hash: {} with distribution: {} does, so keys would move; to "
          "accept that, change them to md5 and ketama and import again",
          hash, distribution);
    }
    pool_["hash_tag"] = literal(take("hash_tag").value_or(""));
    // twemproxy numbers its servers in the order of their labels, and modulo goes by those numbers.
    if (is_modulo) std::ranges::sort(servers_, label_precedes, ring_label);
    auto& written = pool_["servers"].emplace_array();
    for (const auto& server : servers_) written.push_back(written_server(server));
    return {};
  }

  void carry_health() {
    if (const auto timeout = take("timeout")) {
      pool_["timeout"] = *timeout + "ms";
    } else {
      notes_.emplace_back("timeout", "was unset, to wait for ever; Sluice waits 1s unless you set `timeout`");
    }
    json::object health;
    if (const auto failures = take("server_failure_limit")) {
      health["failures"] = parse_number(*failures).value_or(0);
    }
    if (const auto pause = take("server_retry_timeout")) health["probe_every"] = *pause + "ms";
    if (!health.empty()) pool_["health"] = std::move(health);
    if (take_flag("auto_eject_hosts")) {
      notes_.emplace_back("auto_eject_hosts",
                          "not carried over, since ejecting brings old values back; a down "
                          "server's keys get errors until you add `failover` to the route");
    }
  }

  void carry_listener() {
    const auto listen = take("listen").value_or("");
    const auto [location, mode] = split_word(listen);
    const auto address = twemproxy_address(location);
    if (!address)
      return place_.at("listen").refuse_value("is not an address; write HOST:PORT or a socket's path");
    listener_["listen"] = literal(address->text());
    if (!mode.empty()) listener_["mode"] = mode;
    if (take("redis_auth")) {
      auto variable = upper_case(fmt::format("SLUICE_{}_PASSWORD", name_));
      std::ranges::replace_if(variable, [](char letter) { return letter == '-' || letter == '.'; }, '_');
      pool_["auth"].emplace_object()["password"] = fmt::format("${{{}}}", variable);
      listener_["auth"] = pool_["auth"];
      notes_.emplace_back(
          "redis_auth", fmt::format("the password is not copied; put it in the environment as {}", variable));
    } else if (!is_local(*address)) {
      listener_["auth"] = "none";
      notes_.emplace_back("listen",
                          "open to anyone who can reach it, as before; replace `auth: none` to change that");
    }
    listener_["routes"].emplace_array().emplace_back(json::object()).as_object()["pool"] = name_;
  }

  const Place& place_;
  std::string title_;
  std::string name_;
  Draft& draft_;
  std::map<std::string, std::string> settings_;  // those not taken yet
  std::vector<Server> servers_;
  std::vector<std::pair<std::string_view, std::string>> notes_;
  json::object pool_;
  json::object listener_;
};

}  // namespace

Imported import_twemproxy(const std::string& text, const std::string& path) {
  const auto document = parse_document(text, path);
  Reading reading{.path = path};
  const Place root(reading, *document);
  Draft draft;
  if (root.expect(Node::Kind::mapping, "twemproxy's pools, by name")) {
    for (std::size_t i = 0; i < document->children.size(); ++i) {
      if (!refuse_if_repeated(root, i)) TwemproxyPool(root.at(i), document->children[i].key, draft).import();
    }
  }
  reading.throw_mistakes();
  return draft.finish(path);
}

}  // namespace sluice::config
