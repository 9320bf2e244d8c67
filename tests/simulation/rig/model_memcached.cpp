// A model of Memcached 1.6.18: the classic commands, and the meta commands without leases or base64. An
// unknown command throws, so that a gap in the model is never taken for a server's refusal.
#include <fmt/core.h>

#include <span>
#include <stdexcept>

#include "tests/simulation/rig/memcached_text.h"
#include "tests/simulation/rig/model_server.h"

namespace sluice::simulation {
namespace {

class ModelMemcached final : public ModelServer {
 public:
  using ModelServer::ModelServer;

 private:
  using Flags = std::span<const std::string>;

  Words parse(std::string_view& input) const override { return take_memcached_message(input); }

  std::string execute(Peer& /*peer*/, const Words& words) override {
    const std::string& verb = words[0];
    if (verb == "version") return "VERSION 1.6.18\r\n";
    if (verb == "mn") return "MN\r\n";
    if (verb == "get" || verb == "gets" || verb == "gat" || verb == "gats") return retrieve(words);
    if (verb == "flush_all") {
      for (const Name& name : names()) erase(name);
      return "OK\r\n";
    }
    const Name name{0, words.at(1)};
    if (size_word(verb) == 4) {
      const Item item{.value = words.back(),
                      .expires = expiry(words[3]),
                      .token = verb == "cas" ? static_cast<std::uint64_t>(number_in(words[5])) : 0,
                      .flags = static_cast<std::uint32_t>(number_in(words[2]))};
      return store(verb, name, item) + "\r\n";
    }
    if (verb == "mg") return meta_get(name, Flags(words).subspan(2));
    if (verb == "ms") return meta_set(name, Flags(words).subspan(3, words.size() - 4), words.back());
    if (verb == "md") return meta_delete(name, Flags(words).subspan(2));
    Item* item = find(name);
    if (verb == "me") {
      // This release gives the time left the wrong sign.
      if (item == nullptr) return "EN\r\n";
      return fmt::format("ME {} exp={} la=0 cas={} fetch=no cls=1 size=64\r\n", name.second,
                         -std::abs(seconds_left(*item)), item->token);
    }
    if (verb == "delete") return erase(name) ? "DELETED\r\n" : "NOT_FOUND\r\n";
    if (verb != "touch" && verb != "incr") throw std::logic_error("the model Memcached lacks " + verb);
    if (item == nullptr) return "NOT_FOUND\r\n";
    if (verb == "touch") {
      item->expires = expiry(words[2]);
      return "TOUCHED\r\n";
    }
    if (std::to_string(number_in(item->value)) != item->value) {
      return "CLIENT_ERROR cannot increment or decrement non-numeric value\r\n";
    }
    return (change(name).value = std::to_string(number_in(item->value) + number_in(words[2]))) + "\r\n";
  }

  std::string retrieve(const Words& words) {
    const bool touches = words[0].starts_with("gat");
    std::string reply;
    for (const auto& key : Flags(words).subspan(touches ? 2 : 1)) {
      Item* item = find({0, key});
      if (item == nullptr) continue;
      if (touches) item->expires = expiry(words[1]);
      const std::string token = words[0].ends_with('s') ? ' ' + std::to_string(item->token) : "";
      reply +=
          fmt::format("VALUE {} {} {}{}\r\n{}\r\n", key, item->flags, item->value.size(), token, item->value);
    }
    return reply + "END\r\n";
  }

  std::string store(std::string_view mode, const Name& name, const Item& offered) {
    const Item* old = find(name);
    if (mode == "cas" && old == nullptr) return "NOT_FOUND";
    if (mode == "cas" && old->token != offered.token) return "EXISTS";
    if (old == nullptr ? mode != "set" && mode != "add" : mode == "add") return "NOT_STORED";
    Item& item = change(name);
    if (mode == "append" || mode == "prepend") {
      item.value.insert(mode == "append" ? item.value.size() : 0, offered.value);
    } else {
      item = {
          .value = offered.value, .expires = offered.expires, .token = item.token, .flags = offered.flags};
    }
    return "STORED";
  }

  std::string meta_get(const Name& name, Flags flags) {
    Item* item = find(name);
    if (item == nullptr) return "EN" + echo(name, flags, nullptr);
    if (const auto ttl = flag(flags, 'T')) item->expires = expiry(*ttl);
    if (!flag(flags, 'v')) return "HD" + echo(name, flags, item);
    return fmt::format("VA {}{}{}\r\n", item->value.size(), echo(name, flags, item), item->value);
  }

  std::string meta_set(const Name& name, Flags flags, const std::string& value) {
    static const std::map<std::string, std::string> modes{
        {"S", "set"}, {"E", "add"}, {"R", "replace"}, {"A", "append"}, {"P", "prepend"}};
    static const std::map<std::string, std::string> codes{
        {"STORED", "HD"}, {"NOT_STORED", "NS"}, {"EXISTS", "EX"}, {"NOT_FOUND", "NF"}};
    const Item item{.value = value,
                    .expires = expiry(flag(flags, 'T').value_or("0")),
                    .token = static_cast<std::uint64_t>(number_in(flag(flags, 'C').value_or("0"))),
                    .flags = static_cast<std::uint32_t>(number_in(flag(flags, 'F').value_or("0")))};
    const std::string status =
        store(item.token != 0 ? "cas" : modes.at(flag(flags, 'M').value_or("S")), name, item);
    return codes.at(status) + echo(name, flags, status == "STORED" ? find(name) : nullptr);
  }

  std::string meta_delete(const Name& name, Flags flags) {
    const Item* item = find(name);
    const auto token = flag(flags, 'C');
    if (item != nullptr && token && *token != std::to_string(item->token))
      return "EX" + echo(name, flags, nullptr);
    return (erase(name) ? "HD" : "NF") + echo(name, flags, nullptr);
  }

  // The end of a meta reply's line.
  std::string echo(const Name& name, Flags flags, const Item* item) const {
    std::string line;
    for (const auto& asked : flags) {
      if (asked[0] == 'O') line += ' ' + asked;
      if (asked == "k") line += " k" + name.second;
      if (item == nullptr) continue;
      if (asked == "c") line += fmt::format(" c{}", item->token);
      if (asked == "f") line += fmt::format(" f{}", item->flags);
      if (asked == "s") line += fmt::format(" s{}", item->value.size());
      if (asked == "t") line += fmt::format(" t{}", seconds_left(*item));
    }
    return line + "\r\n";
  }

  static std::optional<std::string> flag(Flags flags, char letter) {
    const auto found = std::ranges::find(flags, letter, [](const auto& word) { return word[0]; });
    return found == flags.end() ? std::nullopt : std::optional(found->substr(1));
  }

  // The server's clock ticks once a second.
  [[nodiscard]] TimePoint tick() const { return std::chrono::floor<std::chrono::seconds>(scheduler_.now()); }

  [[nodiscard]] TimePoint expiry(std::string_view word) const {
    const std::chrono::seconds stated(number_in(word));
    if (stated == 0s) return TimePoint::max();
    return stated > std::chrono::days(30) ? scheduler_.now() + stated - scheduler_.unix_time()
                                          : tick() + stated;
  }

  [[nodiscard]] std::int64_t seconds_left(const Item& item) const {
    return item.expires == TimePoint::max() ? -1 : (item.expires - tick()) / 1s;
  }
};

}  // namespace

std::unique_ptr<ModelServer> make_model_memcached(Scheduler& scheduler, Network& network,
                                                  const config::Address& address) {
  return std::make_unique<ModelMemcached>(scheduler, network, address);
}

}  // namespace sluice::simulation
