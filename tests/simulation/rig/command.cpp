#include "tests/simulation/rig/command.h"

#include <fmt/format.h>

#include <stdexcept>

#include "proxy/protocol/redis/resp.h"
#include "routing/core/log.h"
#include "tests/simulation/rig/memcached_text.h"
#include "tests/simulation/rig/resp_text.h"

namespace sluice::simulation {
namespace {

void expect_shape(bool fits, std::string_view reply) {
  if (!fits) throw std::runtime_error("this reply is not its request's: " + log::printable(reply));
}

std::string spell_for_redis(const Command& command) {
  const auto& [verb, keys, values, ttl] = command;
  const std::string milliseconds = std::to_string(to_milliseconds(ttl));
  const auto with_keys = [&](const char* name) {
    std::vector<std::string> words{name};
    for (std::size_t index = 0; index < command.keys.size(); ++index) {
      words.push_back(command.keys[index]);
      if (!command.values.empty()) words.push_back(command.values[index]);
    }
    if (command.verb == Verb::add) words.emplace_back("NX");
    if (command.ttl != 0s) words.insert(words.end(), {"PX", milliseconds});
    return resp_words(words);
  };
  switch (verb) {
    case Verb::get: return with_keys(keys.size() == 1 ? "GET" : "MGET");
    case Verb::set:
    case Verb::add: return with_keys(keys.size() == 1 ? "SET" : "MSET");
    case Verb::remove: return with_keys("DEL");
    case Verb::append: return with_keys("APPEND");
    case Verb::increment: return with_keys("INCR");
    case Verb::expire: return resp_words({"PEXPIRE", keys[0], milliseconds});
    case Verb::raw: return resp_words(values);
    case Verb::transaction: break;
  }
  std::string text = resp_words({"MULTI"});
  for (std::size_t index = 0; index < keys.size(); ++index)
    text += resp_words({"SET", keys[index], values[index]});
  return text + resp_words({"EXEC"});
}

std::size_t read_from_redis(std::string_view input, Exchange& exchange) {
  using enum Exchange::Status;
  const Verb verb = exchange.command.verb;
  const std::size_t keys = exchange.command.keys.size();
  const auto replies = static_cast<std::uint32_t>(verb == Verb::transaction ? keys + 2 : 1);
  const std::size_t size = resp_size(input, replies);
  if (size == 0) return 0;
  redis::Reader reader(input.substr(0, size));
  for (std::uint32_t skipped = 1; skipped < replies; ++skipped) reader.value();
  const std::string_view reply = reader.rest();
  const auto is_null = [](std::string_view value) { return value == "$-1\r\n" || value == "_\r\n"; };
  exchange.status = done;
  if (reply.front() == '-' || (verb == Verb::transaction && reply.find("\n-") != std::string_view::npos)) {
    exchange.status = error;
  } else if (verb == Verb::get) {
    expect_shape(keys == 1 || reader.enter() == keys, reply);
    while (!reader.done()) {
      const std::string_view value = reader.value();
      expect_shape(is_null(value) || value.front() == '$', reply);
      exchange.values.emplace_back(is_null(value) ? std::nullopt
                                                  : std::optional(redis::Reader(value).text()));
    }
  } else if (verb == Verb::set || verb == Verb::add) {
    expect_shape(reply == "+OK\r\n" || (verb == Verb::add && is_null(reply)), reply);
    if (is_null(reply)) exchange.status = declined;
  } else if (verb == Verb::transaction) {
    expect_shape(reader.enter() == keys, reply);
  } else if (verb != Verb::raw) {
    expect_shape(reply.front() == ':', reply);
    if (verb == Verb::increment) exchange.values.emplace_back(reader.text());
    if (verb != Verb::increment && reply == ":0\r\n") exchange.status = declined;
  }
  return size;
}

std::string spell_for_memcached(const Command& command) {
  const auto& [verb, keys, values, ttl] = command;
  const auto store = [&](std::string_view name) {
    return fmt::format("{} {} 0 {} {}\r\n{}\r\n", name, command.keys[0], command.ttl / 1s,
                       command.values[0].size(), command.values[0]);
  };
  if (keys.size() > 1 && verb != Verb::get) throw std::logic_error("Memcached writes one key at a time");
  switch (verb) {
    case Verb::get: return fmt::format("get {}\r\n", fmt::join(keys, " "));
    case Verb::set: return store("set");
    case Verb::add: return store("add");
    case Verb::append: return store("append");
    case Verb::remove: return fmt::format("delete {}\r\n", keys[0]);
    case Verb::increment: return fmt::format("incr {} 1\r\n", keys[0]);
    case Verb::expire: return fmt::format("touch {} {}\r\n", keys[0], ttl / 1s);
    case Verb::transaction: throw std::logic_error("Memcached has no transactions");
    case Verb::raw: break;
  }
  if (size_word(values[0]) == 0) return fmt::format("{}\r\n", fmt::join(values, " "));
  return fmt::format("{}\r\n{}\r\n", fmt::join(values.begin(), values.end() - 1, " "), values.back());
}

std::size_t read_from_memcached(std::string_view input, Exchange& exchange) {
  using enum Exchange::Status;
  const Verb verb = exchange.command.verb;
  const auto& keys = exchange.command.keys;
  std::string_view rest = input;
  std::vector<std::optional<std::string>> values;
  auto words = take_memcached_message(rest);
  for (; !words.empty() && words[0] == "VALUE"; words = take_memcached_message(rest)) {
    if (verb == Verb::raw) continue;
    while (values.size() < keys.size() && keys[values.size()] != words[1]) values.emplace_back();
    expect_shape(verb == Verb::get && values.size() < keys.size(), input);
    values.emplace_back(words.back());
  }
  if (words.empty()) return 0;
  const std::string& last = words[0];
  const bool stores = verb == Verb::set || verb == Verb::add || verb == Verb::append;
  exchange.status = done;
  if (last.ends_with("ERROR")) {
    exchange.status = error;
  } else if (verb == Verb::get) {
    expect_shape(last == "END", input);
    values.resize(keys.size());
    exchange.values = std::move(values);
  } else if (verb != Verb::set && verb != Verb::raw && last == (stores ? "NOT_STORED" : "NOT_FOUND")) {
    exchange.status = declined;
  } else if (verb == Verb::increment) {
    expect_shape(std::to_string(number_in(last)) == last, input);
    exchange.values.emplace_back(last);
  } else if (verb != Verb::raw) {
    expect_shape(stores ? last == "STORED" : last == (verb == Verb::remove ? "DELETED" : "TOUCHED"), input);
  }
  return input.size() - rest.size();
}

}  // namespace

const Spelling redis_spelling{spell_for_redis, read_from_redis};
const Spelling memcached_spelling{spell_for_memcached, read_from_memcached};

Command get(std::string key) { return {Verb::get, {std::move(key)}}; }
Command get_many(std::vector<std::string> keys) { return {Verb::get, std::move(keys)}; }
Command set(std::string key, std::string value, Duration ttl) {
  return {Verb::set, {std::move(key)}, {std::move(value)}, ttl};
}
Command add(std::string key, std::string value, Duration ttl) {
  return {Verb::add, {std::move(key)}, {std::move(value)}, ttl};
}
Command append(std::string key, std::string value) {
  return {Verb::append, {std::move(key)}, {std::move(value)}};
}
Command del(std::string key) { return {Verb::remove, {std::move(key)}}; }
Command increment(std::string key) { return {Verb::increment, {std::move(key)}}; }
Command expire(std::string key, Duration ttl) { return {Verb::expire, {std::move(key)}, {}, ttl}; }
Command raw(std::string_view line) { return {Verb::raw, {}, split_words(line)}; }

std::string Exchange::text() const {
  switch (status) {
    case Status::waiting: return "waiting";
    case Status::declined: return "no";
    case Status::error: return "error";
    case Status::lost: return "lost";
    case Status::done: break;
  }
  if (command.verb == Verb::raw) return bytes;
  if (values.empty()) return "ok";
  std::string joined;
  for (const auto& value : values) joined += value.value_or("-") + ' ';
  joined.pop_back();
  return joined;
}

}  // namespace sluice::simulation
