// A model of Redis 7: strings, hashes, expiry, transactions and tracking. An unknown command throws, so
// that a gap in the model is never taken for a server's refusal.
#include <algorithm>
#include <span>
#include <stdexcept>

#include "proxy/protocol/redis/resp.h"
#include "tests/simulation/rig/model_server.h"
#include "tests/simulation/rig/resp_text.h"

namespace sluice::simulation {
namespace {

class ModelRedis final : public ModelServer {
 public:
  using ModelServer::ModelServer;

 private:
  using Result = std::optional<std::string>;  // none for a command of another family
  static constexpr const char* ok = "+OK\r\n";
  static constexpr const char* wrong_type =
      "-WRONGTYPE Operation against a key holding the wrong kind of value\r\n";

  Words parse(std::string_view& input) const override {
    const std::size_t size = resp_size(input, 1);
    const auto words = redis::arguments_of(input.substr(0, size));
    input.remove_prefix(size);
    return {words.begin(), words.end()};
  }

  std::string execute(Peer& peer, const Words& words) override {
    peer_ = &peer;
    std::string verb = words[0];
    std::ranges::transform(verb, verb.begin(), [](char letter) { return static_cast<char>(letter & ~0x20); });
    for (const auto family :
         {&ModelRedis::transaction, &ModelRedis::string_read, &ModelRedis::string_write, &ModelRedis::any_key,
          &ModelRedis::expiry, &ModelRedis::hash, &ModelRedis::connection}) {
      if (Result reply = (this->*family)(verb, words)) return *reply;
    }
    throw std::logic_error("the model Redis lacks " + verb);
  }

  void on_change(const std::string& key) override {
    for (Peer& peer : peers_) {
      if (peer.tracked.erase(key) != 0) peer.pushes += ">2\r\n$10\r\ninvalidate\r\n" + resp_words({key});
      for (auto& [watched, changes] : peer.watched) changes += watched.second == key ? 1 : 0;
    }
  }

  Result transaction(const std::string& verb, const Words& words) {
    if (verb == "EXEC" || verb == "DISCARD") {
      const auto queued = std::exchange(peer_->queued, {}).value();
      const auto watched = std::exchange(peer_->watched, {});
      if (verb == "DISCARD") return ok;
      if (std::ranges::any_of(watched, [](const auto& entry) { return entry.second != 0; })) {
        return peer_->resp3 ? "_\r\n" : "*-1\r\n";
      }
      std::string replies = resp_head('*', queued.size());
      for (const Words& command : queued) replies += execute(*peer_, command);
      return replies;
    }
    if (peer_->queued) {
      peer_->queued->push_back(words);
      return "+QUEUED\r\n";
    }
    if (verb == "MULTI") {
      peer_->queued.emplace();
    } else if (verb == "WATCH") {
      for (const auto& key : std::span(words).subspan(1)) peer_->watched.try_emplace(name(key));
    } else if (verb == "UNWATCH") {
      peer_->watched.clear();
    } else {
      return {};
    }
    return ok;
  }

  Result string_read(const std::string& verb, const Words& words) {
    if (verb == "MGET") {
      std::string values = resp_head('*', words.size() - 1);
      for (const auto& key : std::span(words).subspan(1)) {
        const Item* item = read(key);
        values += is_hash(item) ? null() : value_of(item);
      }
      return values;
    }
    if (verb != "GET" && verb != "STRLEN") return {};
    const Item* item = read(words[1]);
    if (verb == "GET" || is_hash(item)) return value_of(item);
    return resp_head(':', item == nullptr ? 0 : item->value.size());
  }

  Result string_write(const std::string& verb, const Words& words) {
    if (verb == "SET") return set(words);
    if (verb == "SETEX" || verb == "PSETEX") {
      return set({"SET", words[1], words[3], verb == "SETEX" ? "EX" : "PX", words[2]});
    }
    if (verb == "MSET") {
      for (std::size_t index = 1; index < words.size(); index += 2)
        set({"SET", words[index], words[index + 1]});
      return ok;
    }
    if (verb == "EVAL" && words[1].find("'APPEND'") != std::string::npos) {
      return find(name(words[3])) == nullptr ? ":0\r\n"
                                             : string_write("APPEND", {"APPEND", words[3], words[4]});
    }
    if (verb != "APPEND" && verb != "INCR" && verb != "INCRBY") return {};
    const Item* old = find(name(words[1]));
    if (is_hash(old)) return wrong_type;
    if (verb == "APPEND") return resp_head(':', (change(name(words[1])).value += words[2]).size());
    const auto before = old == nullptr ? 0 : redis::to_integer(old->value);
    if (!before) return "-ERR value is not an integer or out of range\r\n";
    const std::int64_t after = *before + (verb == "INCR" ? 1 : number_in(words[2]));
    change(name(words[1])).value = std::to_string(after);
    return resp_head(':', after);
  }

  std::string set(const Words& words) {
    const auto options = std::span(words).subspan(3);
    const Item* old = find(name(words[1]));
    const bool skipped = has(options, old == nullptr ? "XX" : "NX");
    std::string reply = skipped ? null() : ok;
    if (has(options, "GET")) reply = value_of(old);
    if (skipped) return reply;
    Item& item = change(name(words[1]));
    item.value = words[2];
    item.fields.clear();
    if (!has(options, "KEEPTTL")) item.expires = TimePoint::max();
    for (std::size_t index = 0; index + 1 < options.size(); ++index) {
      if (options[index] == "EX") item.expires = scheduler_.now() + 1s * number_in(options[index + 1]);
      if (options[index] == "PX") item.expires = scheduler_.now() + 1ms * number_in(options[index + 1]);
    }
    return reply;
  }

  Result any_key(const std::string& verb, const Words& words) {
    if (verb == "DEL" || verb == "UNLINK" || verb == "EXISTS") {
      return resp_head(':', std::count_if(words.begin() + 1, words.end(), [&](const auto& key) {
                         return verb == "EXISTS" ? read(key) != nullptr : erase(name(key));
                       }));
    }
    if (verb == "FLUSHDB" || verb == "FLUSHALL") {
      for (Peer& peer : peers_) {
        peer.tracked.clear();
        if (peer.tracking) peer.pushes += ">2\r\n$10\r\ninvalidate\r\n_\r\n";
      }
      for (const Name& stored : names()) {
        if (verb == "FLUSHALL" || stored.first == peer_->database) erase(stored);
      }
      return ok;
    }
    if (verb == "RENAME") {
      const Item* source = find(name(words[1]));
      if (source == nullptr) return "-ERR no such key\r\n";
      const Item moved = *source;
      erase(name(words[1]));
      change(name(words[2])) = moved;
      return ok;
    }
    if (verb == "RESTORE") return restore(words);
    if (verb != "DUMP") return {};
    const Item* item = read(words[1]);
    if (item == nullptr) return null();
    Words payload{item->value};
    for (const auto& [field, text] : item->fields) payload.insert(payload.end(), {field, text});
    return resp_bulk(resp_words(payload));
  }

  std::string restore(const Words& words) {
    if (find(name(words[1])) != nullptr && !has(std::span(words).subspan(4), "REPLACE")) {
      return "-BUSYKEY Target key name already exists.\r\n";
    }
    std::string_view dump = words[3];
    const Words payload = parse(dump);
    if (payload.empty()) return "-ERR DUMP payload version or checksum are wrong\r\n";
    Item& item = change(name(words[1])) = {.value = payload[0]};
    for (std::size_t index = 1; index < payload.size(); index += 2)
      item.fields[payload[index]] = payload[index + 1];
    if (words[2] != "0") item.expires = scheduler_.now() + 1ms * number_in(words[2]);
    return ok;
  }

  Result expiry(const std::string& verb, const Words& words) {
    const Duration unit = verb.starts_with('P') ? 1ms : 1s;
    if (verb == "TTL" || verb == "PTTL") {
      const Item* item = read(words[1]);
      if (item == nullptr) return ":-2\r\n";
      return resp_head(':',
                       item->expires == TimePoint::max() ? -1 : (item->expires - scheduler_.now()) / unit);
    }
    if (verb != "EXPIRE" && verb != "PEXPIRE") return {};
    const Item* item = find(name(words[1]));
    const TimePoint expires = scheduler_.now() + unit * number_in(words[2]);
    const auto options = std::span(words).subspan(3);
    if (item == nullptr || has(options, item->expires == TimePoint::max() ? "XX" : "NX") ||
        has(options, expires < item->expires ? "GT" : "LT")) {
      return ":0\r\n";
    }
    change(name(words[1])).expires = expires;
    return ":1\r\n";
  }

  Result hash(const std::string& verb, const Words& words) {
    if (verb != "HSET" && verb != "HGET" && verb != "HGETALL") return {};
    const Item* item = verb == "HSET" ? find(name(words[1])) : read(words[1]);
    if (item != nullptr && !is_hash(item)) return wrong_type;
    if (verb == "HSET") {
      auto& fields = change(name(words[1])).fields;
      const std::size_t before = fields.size();
      for (std::size_t index = 2; index < words.size(); index += 2) fields[words[index]] = words[index + 1];
      return resp_head(':', fields.size() - before);
    }
    const auto fields = item == nullptr ? Item().fields : item->fields;
    if (verb == "HGET") return fields.contains(words[2]) ? resp_bulk(fields.at(words[2])) : null();
    std::string reply = peer_->resp3 ? resp_head('%', fields.size()) : resp_head('*', 2 * fields.size());
    for (const auto& [field, text] : fields) reply += resp_bulk(field) + resp_bulk(text);
    return reply;
  }

  Result connection(const std::string& verb, const Words& words) {
    if (verb == "PING") return "+PONG\r\n";
    if (verb == "ECHO") return resp_bulk(words[1]);
    if (verb == "HELLO") {
      peer_->resp3 = words[1] == "3";
      return (peer_->resp3 ? "%1\r\n" : "*2\r\n") + resp_bulk("proto") + ':' + words[1] + "\r\n";
    }
    if (verb == "SELECT") {
      peer_->database = static_cast<int>(number_in(words[1]));
      return ok;
    }
    if (verb != "CLIENT") return {};
    if (words[1] == "INFO") {
      return resp_bulk("id=" + std::to_string(peer_->id) + " addr=" + peer_->socket->peer_address() +
                       " fd=8\n");
    }
    if (words[1] == "TRACKING") {
      peer_->tracking = peer_->resp3;
      return ok;
    }
    if (words[1] != "KILL") return {};
    const auto victim = std::ranges::find_if(peers_, [&](const Peer& peer) {
      return std::to_string(peer.id) == words[3] && peer.socket->peer_address() == words[5];
    });
    if (victim == peers_.end()) return ":0\r\n";
    victim->socket->close();
    return ":1\r\n";
  }

  static bool has(std::span<const std::string> options, std::string_view option) {
    return std::ranges::find(options, option) != options.end();
  }
  static bool is_hash(const Item* item) { return item != nullptr && !item->fields.empty(); }
  [[nodiscard]] Name name(const std::string& key) const { return {peer_->database, key}; }
  [[nodiscard]] std::string null() const { return peer_->resp3 ? "_\r\n" : "$-1\r\n"; }
  [[nodiscard]] std::string value_of(const Item* item) const {
    if (item == nullptr) return null();
    return is_hash(item) ? wrong_type : resp_bulk(item->value);
  }
  const Item* read(const std::string& key) {
    const Item* item = find(name(key));
    if (peer_->tracking) peer_->tracked.insert(key);
    return item;
  }

  Peer* peer_ = nullptr;  // whose command is running
};

}  // namespace

std::unique_ptr<ModelServer> make_model_redis(Scheduler& scheduler, Network& network,
                                              const config::Address& address) {
  return std::make_unique<ModelRedis>(scheduler, network, address);
}

}  // namespace sluice::simulation
