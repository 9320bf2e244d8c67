#include "tests/simulation/rig/model_server.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "routing/core/log.h"

namespace sluice::simulation {

std::int64_t number_in(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

ModelServer::ModelServer(Scheduler& scheduler, Network& network, config::Address address)
    : scheduler_(scheduler), network_(network), address_(std::move(address)) {
  start();
}

void ModelServer::start() {
  network_.listen(address_.text(), [this](Socket& socket) {
    Peer& peer = peers_.emplace_back(Peer{.socket = &socket, .id = ++last_peer_});
    socket.on_change = [this, &peer] { serve(peer); };
  });
}

void ModelServer::stop() {
  network_.listen(address_.text(), nullptr);
  for (const Peer& peer : peers_) peer.socket->close(true);
  peers_.clear();
  items_.clear();
  last_token_ = last_peer_ = 0;
  paused_ = false;
}

void ModelServer::resume() {
  paused_ = false;
  // A server takes up its waiting connections in no particular order.
  for (const Peer& peer : peers_) {
    scheduler_.after(scheduler_.random.between(0us, 500us), [socket = peer.socket] {
      if (const auto serve_peer = socket->on_change) serve_peer();
    });
  }
}

void ModelServer::serve(Peer& peer) {
  if (paused_) return;
  Socket& socket = *peer.socket;
  peer.input += socket.input();
  socket.consume(socket.input().size());
  std::string_view rest = peer.input;
  for (Words words = parse(rest); !words.empty() && !socket.closed(); words = parse(rest)) {
    std::string line;
    for (const auto& word : words) line.append(line.empty() ? "" : " ").append(word);
    const std::string reply = execute(peer, words);
    if (scheduler_.trace) {
      scheduler_.trace(host(), socket.peer_address() + " " + log::printable(line, 200) + " -> " +
                                   log::printable(reply, 200));
    }
    received.push_back(std::move(line));
    peer.output += reply + std::exchange(peer.pushes, {});
  }
  peer.input.erase(0, peer.input.size() - rest.size());
  flush();
}

void ModelServer::flush() {
  if (paused_) return;
  std::erase_if(peers_, [](Peer& peer) {
    Socket& socket = *peer.socket;
    peer.output += std::exchange(peer.pushes, {});
    peer.output.erase(0, socket.write(peer.output));
    if ((socket.broken() || socket.ended()) && socket.input().empty() && peer.output.empty()) socket.close();
    return socket.closed();
  });
}

Item* ModelServer::find(const Name& name) {
  const auto found = items_.find(name);
  if (found == items_.end()) return nullptr;
  if (found->second.expires > scheduler_.now()) return &found->second;
  items_.erase(found);
  on_change(name.second);
  return nullptr;
}

Item& ModelServer::change(const Name& name) {
  Item* found = find(name);
  Item& item = found == nullptr ? items_[name] : *found;
  item.token = ++last_token_;
  on_change(name.second);
  return item;
}

bool ModelServer::erase(const Name& name) {
  if (find(name) == nullptr) return false;
  items_.erase(name);
  on_change(name.second);
  return true;
}

std::optional<std::string> ModelServer::value(const std::string& key, int database) {
  const Item* item = find({database, key});
  return item == nullptr ? std::nullopt : std::optional(item->value);
}

std::optional<Duration> ModelServer::ttl(const std::string& key, int database) {
  const Item* item = find({database, key});
  if (item == nullptr) return std::nullopt;
  return item->expires == TimePoint::max() ? Duration::max() : item->expires - scheduler_.now();
}

void ModelServer::put(const std::string& key, std::string value, std::optional<Duration> ttl, int database) {
  erase({database, key});
  Item& item = change({database, key});
  item.value = std::move(value);
  if (ttl) item.expires = scheduler_.now() + *ttl;
  flush();
}

void ModelServer::evict(const std::string& key, int database) {
  erase({database, key});
  flush();
}

std::vector<ModelServer::Name> ModelServer::names() {
  std::vector<Name> live;
  for (const auto& [name, item] : items_) {
    if (item.expires > scheduler_.now()) live.push_back(name);
  }
  return live;
}

std::size_t ModelServer::count(std::string_view prefix) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(received, [prefix](const auto& line) { return line.starts_with(prefix); }));
}

}  // namespace sluice::simulation
