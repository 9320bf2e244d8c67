// The least that a sharding proxy on Asio can do: one shared connection per server, one write per connection
// per turn of the loop, and replies in order. It knows only the load generator's reads and writes in RESP2
// and Memcached text, trusts its input, has no time-outs, and with Memcached needs every key to be present.
#include <boost/asio/post.hpp>
#include <deque>
#include <iostream>
#include <string>

#include "bench/relay/link.h"
#include "bench/relay/relay.h"

namespace sluice::bench {
namespace {

class BatchedLink;
class ServerLink;

struct Forwarder {
  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE};
  bool speaks_redis = false;
  std::vector<std::shared_ptr<ServerLink>> servers;
  std::vector<BatchedLink*> dirty;
  // Clients that have left stay here, so that a late reply needs no check.
  std::vector<std::shared_ptr<Link>> clients;
};

class BatchedLink : public Link {
 public:
  BatchedLink(Forwarder& forwarder, Tcp::socket socket) : Link(std::move(socket)), forwarder_(forwarder) {}

  template <typename... Parts>
  void send(const Parts&... parts) {
    output().append(parts...);
    if (std::exchange(is_dirty_, true)) return;
    if (forwarder_.dirty.empty()) asio::post(forwarder_.context, [this] { flush_all(); });
    forwarder_.dirty.push_back(this);
  }

 protected:
  Forwarder& forwarder() const { return forwarder_; }

 private:
  void flush_all() {
    for (BatchedLink* link : forwarder_.dirty) {
      link->is_dirty_ = false;
      link->flush();
    }
    forwarder_.dirty.clear();
  }

  Forwarder& forwarder_;
  bool is_dirty_ = false;
};

// A reply is made of pieces: one for each key, and one for a multi-key reply's first or last line. They are
// sent together once none is missing, which suits a client that waits for its whole batch.
class ClientLink final : public BatchedLink {
 public:
  using BatchedLink::BatchedLink;

  void set_piece(std::size_t index, std::string_view bytes) {
    if (index == copied_) {
      output().append(bytes);
      ++copied_;
    } else {
      pieces_[index] = bytes;
    }
    if (--missing_ > 0) return;
    for (; copied_ < used_; ++copied_) output().append(pieces_[copied_]);
    copied_ = used_ = 0;
    send();
  }

 private:
  void on_input(Buffer& input) override;
  bool take_redis_request(std::string_view& input);
  bool take_text_request(std::string_view& input);
  void split_read();
  ServerLink& expect_piece_of(std::string_view key);

  std::size_t add_piece() {
    if (used_ == pieces_.size()) pieces_.emplace_back();
    return used_++;
  }

  std::vector<std::string_view> words_;
  std::vector<std::string> pieces_;  // kept for their capacity
  std::size_t used_ = 0;
  std::size_t copied_ = 0;
  std::size_t missing_ = 0;
};

class ServerLink final : public BatchedLink {
 public:
  using BatchedLink::BatchedLink;

  void expect(ClientLink& client, std::size_t piece) { waiting_.emplace_back(&client, piece); }
  void gather(std::string_view key) { gathered_.push_back(key); }

  void read_gathered() {
    if (gathered_.empty()) return;
    if (forwarder().speaks_redis) {
      send("*", gathered_.size() + 1, "\r\n$4\r\nMGET\r\n");
      for (const auto key : gathered_) send("$", key.size(), "\r\n", key, "\r\n");
    } else {
      send("get");
      for (const auto key : gathered_) send(" ", key);
      send("\r\n");
    }
    gathered_.clear();
  }

 private:
  void on_input(Buffer& input) override {
    for (auto rest = input.view(); const auto line = take_line(rest);) {
      if (line->starts_with('$') && *line != "$-1" && !take_body(rest, leading_number(line->substr(1))))
        return;
      if (line->starts_with("VALUE") && !take_body(rest, last_number(*line))) return;
      const auto piece = input.view().substr(0, input.view().size() - rest.size());
      if (!line->starts_with('*') && *line != "END") {
        waiting_.front().first->set_piece(waiting_.front().second, piece);
        waiting_.pop_front();
      }
      input.consume(piece.size());
    }
  }

  std::deque<std::pair<ClientLink*, std::size_t>> waiting_;
  std::vector<std::string_view> gathered_;
};

void ClientLink::on_input(Buffer& input) {
  auto rest = input.view();
  while (forwarder().speaks_redis ? take_redis_request(rest) : take_text_request(rest)) {
    const auto request = input.view().substr(0, input.view().size() - rest.size());
    if (words_[0] == "MGET") {
      pieces_[add_piece()] = "*" + std::to_string(words_.size() - 1) + "\r\n";
      split_read();
    } else if (words_[0] == "get") {
      split_read();
      pieces_[add_piece()] = "END\r\n";
    } else {
      expect_piece_of(words_[1]).send(request);
    }
    input.consume(request.size());
  }
}

bool ClientLink::take_redis_request(std::string_view& input) {
  const auto header = take_line(input);
  if (!header) return false;
  words_.resize(leading_number(header->substr(1)));
  for (auto& word : words_) {
    const auto size = take_line(input);
    const auto body = size ? take_body(input, leading_number(size->substr(1))) : std::nullopt;
    if (!body) return false;
    word = *body;
  }
  return true;
}

bool ClientLink::take_text_request(std::string_view& input) {
  auto line = take_line(input);
  if (!line) return false;
  words_.clear();
  while (!line->empty()) words_.push_back(take_word(*line));
  return words_[0] == "get" || take_body(input, leading_number(words_.back()));
}

void ClientLink::split_read() {
  for (const auto key : std::span(words_).subspan(1)) expect_piece_of(key).gather(key);
  for (const auto& server : forwarder().servers) server->read_gathered();
}

ServerLink& ClientLink::expect_piece_of(std::string_view key) {
  const auto& servers = forwarder().servers;
  ServerLink& server = *servers[std::hash<std::string_view>()(key) % servers.size()];
  server.expect(*this, add_piece());
  ++missing_;
  return server;
}

}  // namespace

void run_forwarder(const std::vector<std::uint16_t>& servers, bool speaks_redis) {
  Forwarder forwarder;
  forwarder.speaks_redis = speaks_redis;
  for (const auto port : servers) {
    forwarder.servers
        .emplace_back(std::make_shared<ServerLink>(forwarder, connect_to(forwarder.context, port)))
        ->read();
  }
  const auto port = listen_on_loopback(forwarder.context, [&forwarder](Tcp::socket socket) {
    forwarder.clients.emplace_back(std::make_shared<ClientLink>(forwarder, std::move(socket)))->read();
  });
  std::cout << port << '\n' << std::flush;
  forwarder.context.run();
}

}  // namespace sluice::bench
