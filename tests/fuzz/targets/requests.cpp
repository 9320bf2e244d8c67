// Whatever a client sends, and however that is cut, servers get only whole commands that keep a shared
// connection in step, and the client gets the same replies. The servers here share no code with the proxy.
#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <optional>
#include <span>

#include "proxy/protocol/memcached/syntax.h"
#include "proxy/protocol/redis/reply_framer.h"
#include "tests/fuzz/targets/conversation.h"
#include "tests/fuzz/targets/targets.h"

namespace sluice::fuzz {
namespace {

std::string_view take_line(std::string_view& bytes) {
  const std::size_t end = bytes.find('\n');
  require(end != std::string_view::npos, "a server gets whole lines");
  const std::string_view line = bytes.substr(0, end);
  bytes.remove_prefix(end + 1);
  return line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
}

std::string_view take_block(std::string_view& bytes, std::size_t size) {
  require(size <= bytes.size() && bytes.substr(size, 2) == "\r\n", "a value is as long as was declared");
  const std::string_view block = bytes.substr(0, size);
  bytes.remove_prefix(size + 2);
  return block;
}

std::size_t to_size(std::string_view digits) {
  std::size_t size = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), size);
  require(error == std::errc() && end == digits.end(), "a length is a plain number");
  return size;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::string as_bulk(std::string_view text) {
  return '$' + std::to_string(text.size()) + "\r\n" + std::string(text) + "\r\n";
}

// Answers with the request's own words, so that a reply in the wrong place shows.
class RedisResponder {
 public:
  std::string operator()(std::string_view& commands) {
    Pieces words(take_length(commands, '*'));
    require(!words.empty(), "a command has a name");
    for (auto& word : words) word = take_block(commands, take_length(commands, '$'));
    const std::string name = boost::to_upper_copy(std::string(words.front()));
    require(!is_one_of(name, {"QUIT", "RESET", "MONITOR", "SYNC", "PSYNC", "AUTH", "SHUTDOWN"}),
            "no command that takes a connection over is forwarded");
    if (name == "MULTI") {
      require(!std::exchange(queued_, Replies()), "transactions do not nest");
      return "+OK\r\n";
    }
    if (name == "EXEC") {
      require(queued_.has_value(), "EXEC follows MULTI");
      std::string reply = '*' + std::to_string(queued_->size()) + "\r\n";
      for (const auto& part : *queued_) reply += part;
      queued_.reset();
      return reply;
    }
    if (!queued_) return answer(name, words);
    require(!commands.empty(), "a transaction is sent in one piece");
    queued_->push_back(answer(name, words));
    return "+QUEUED\r\n";
  }

 private:
  using Replies = std::vector<std::string>;

  static std::size_t take_length(std::string_view& commands, char type) {
    const std::string_view line = take_line(commands);
    require(line.starts_with(type), "a command is an array of strings");
    return to_size(line.substr(1));
  }

  static std::string answer(const std::string& name, const Pieces& words) {
    if (is_one_of(name, {"DEL", "UNLINK", "EXISTS", "TOUCH", "DBSIZE"})) return ":1\r\n";
    const bool subscribing = name.ends_with("SUBSCRIBE");
    if (name != "MGET" && !subscribing) return as_bulk(words.back());
    std::string reply = subscribing ? "" : '*' + std::to_string(words.size() - 1) + "\r\n";
    for (const auto word : std::span(words).subspan(1)) {
      reply += subscribing ? ">3\r\n" + as_bulk(boost::to_lower_copy(name)) + as_bulk(word) + ":1\r\n"
                           : as_bulk(word);
    }
    return reply;
  }

  std::optional<Replies> queued_;
};

Pieces words_of(std::string_view line) {
  Pieces words;
  for (line = line.substr(0, line.find('\0')); !line.empty();) {
    const std::string_view word = line.substr(0, line.find(' '));
    if (!word.empty()) words.push_back(word);
    line.remove_prefix(std::min(line.size(), word.size() + 1));
  }
  return words;
}

std::string answer_retrieval(std::string_view verb, std::span<const std::string_view> keys) {
  require(!keys.empty(), "a retrieval has a key");
  std::string reply;
  for (const std::string_view key : keys) {
    require(key.size() <= 250, "no key is too long, since that would spoil a merged get");
    if (key.size() % 2 == 0) continue;
    reply += "VALUE " + std::string(key) + " 0 " + std::to_string(key.size()) +
             (verb.ends_with('s') ? " 7\r\n" : "\r\n") + std::string(key) + "\r\n";
  }
  return reply + "END\r\n";
}

std::string respond_as_memcached(std::string_view& commands) {
  const Pieces words = words_of(take_line(commands));
  require(!words.empty(), "a command has a name");
  const std::string_view verb = words.front();
  if (verb == "version") return "VERSION 1.6.30\r\n";
  if (verb == "mn") return "MN\r\n";
  if (verb == "flush_all") return "OK\r\n";
  require(words.size() >= 2, "a command has its key");
  if (is_one_of(verb, {"get", "gets", "bget"})) return answer_retrieval(verb, std::span(words).subspan(1));
  if (is_one_of(verb, {"gat", "gats"})) return answer_retrieval(verb, std::span(words).subspan(2));
  if (verb == "ms") {
    require(words.size() >= 3, "a store declares its length");
    take_block(commands, to_size(words[2]));
  }
  if (is_one_of(verb, {"mg", "ma"})) return "VA 1 c7 f0 t-1\r\n5\r\n";
  if (is_one_of(verb, {"ms", "md", "me"})) return "HD c7\r\n";
  require(words.size() == 2 || words.back() != "noreply", "every command gets a reply");
  if (is_one_of(verb, {"delete", "touch", "incr", "decr"})) return "NOT_FOUND\r\n";
  require(is_one_of(verb, {"set", "add", "replace", "append", "prepend", "cas"}) && words.size() >= 5,
          "only known commands are forwarded");
  take_block(commands, to_size(words[4]));
  return "STORED\r\n";
}

// The proxy's counters depend on how many requests were finished when they were read.
bool may_show_counters(std::string_view replies) {
  return replies.find("uptime") != std::string_view::npos ||
         replies.find("# Stats") != std::string_view::npos ||
         replies.find("# Memory") != std::string_view::npos;
}

}  // namespace

void redis_requests(std::string_view input) {
  static const auto table = conversation_table("redis");
  const std::string replies = converse(table, RedisResponder(), {input});
  const std::string replies_to_pieces = converse(table, RedisResponder(), cut(input));
  require(may_show_counters(replies) || replies == replies_to_pieces, "cuts change no reply");
  for (redis::ReplyFramer framer; framer.scanned() != replies.size();) {
    framer.start(1);
    require(framer.scan(replies) == redis::ReplyFramer::Status::complete, "the client gets whole replies");
  }
}

void memcached_requests(std::string_view input) {
  static const auto table = conversation_table("memcached");
  const std::string replies = converse(table, respond_as_memcached, {input});
  const std::string replies_to_pieces = converse(table, respond_as_memcached, cut(input));
  // As on a server, an overlong line is refused only while its end has not come.
  if (input.size() > memcached::longest_line) return;
  require(may_show_counters(replies) || replies == replies_to_pieces, "cuts change no reply");
}

}  // namespace sluice::fuzz
