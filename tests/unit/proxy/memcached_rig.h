// One real worker between a scripted client and scripted Memcached servers, with no sockets and no threads.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "config/load.h"
#include "proxy/pipeline/worker.h"
#include "proxy/protocol/memcached/protocol.h"

namespace sluice::memcached::rig {

// The far end of one connection.
struct Peer {
  std::string unread;    // by the proxy
  std::string received;  // from the proxy
  pipeline::StreamEvents* events = nullptr;
  bool connecting = false;
  bool awaited = false;

  std::string take() { return std::exchange(received, {}); }
  [[nodiscard]] bool closed() const { return events == nullptr; }
};

class PeerStream final : public pipeline::Stream {
 public:
  explicit PeerStream(Peer& peer) : peer_(peer) {}
  ~PeerStream() override { peer_.events = nullptr; }

  void deliver_to(pipeline::StreamEvents& events) override { peer_.events = &events; }
  pipeline::Transfer read(std::span<char> room) override {
    if (peer_.unread.empty()) return {pipeline::Transfer::Status::would_block};
    const std::size_t size = peer_.unread.copy(room.data(), room.size());
    peer_.unread.erase(0, size);
    return {.bytes = size};
  }
  pipeline::Transfer write(std::span<const std::string_view> pieces) override {
    const std::size_t before = peer_.received.size();
    for (const std::string_view piece : pieces) peer_.received += piece;
    return {.bytes = peer_.received.size() - before};
  }
  void await_readable() override { peer_.awaited = true; }
  void await_writable() override {}
  void finish_writing() override {}
  void discard_unsent() override {}
  [[nodiscard]] const pipeline::Failure* failure() const override { return nullptr; }
  [[nodiscard]] std::string peer() const override { return "test"; }

 private:
  Peer& peer_;
};

// Keys that start with "far" go to a second server.
class Proxy final : routing::Loop, pipeline::Network {
 public:
  static constexpr std::size_t request_size = std::size_t{2} * 1024 * 1024;

  // The settings are added to the listener and to its main route, each followed by a comma.
  explicit Proxy(const std::string& listener_settings = "", const std::string& route_settings = "")
      : Loop(1) {
    const auto table = std::make_shared<config::Table>(config::load_text(
        "limits: {memory: 256MiB, request_size: " + std::to_string(request_size) +
            "}\n"
            "pools:\n"
            "  near: {protocol: memcached, servers: ['127.0.0.1:1']}\n"
            "  far: {protocol: memcached, servers: ['127.0.0.1:2']}\n"
            "listeners:\n"
            "  app: {listen: '127.0.0.1:3', " +
            listener_settings + " routes: [{prefix: far, pool: far}, {" + route_settings + " pool: near}]}\n",
        "rig.yaml"));
    worker_.install(routing::make_plan({.table = table}, nullptr, shared_), [] {});
    shared_.settled_generation = worker_.plan().generation;
    ++shared_.clients;
    worker_.adopt(table->listeners.front().listen, std::make_unique<PeerStream>(client));
  }
  ~Proxy() override {
    worker_.stop();
    settle();
  }

  void send(Peer& from, std::string_view bytes) {
    from.unread += bytes;
    settle();
  }
  // What the main server is sent when the client sends `request`.
  std::string forwarded(std::string_view request) {
    send(client, request);
    return server.take();
  }
  // What the client is sent when the main server sends `reply`.
  std::string presented(std::string_view reply) {
    send(server, reply);
    return client.take();
  }
  // The proxy's own answer to a request that must not reach a server.
  std::string answered(std::string_view request) {
    EXPECT_EQ(forwarded(request), "");
    return client.take();
  }

  Peer client;
  Peer server;
  Peer far_server;

 private:
  void settle() {
    do {
      while (std::exchange(turn_due_, false)) end_turn();
    } while (deliver(client) || deliver(server) || deliver(far_server));
  }

  static bool deliver(Peer& peer) {
    if (peer.closed()) return false;
    if (peer.received == "version\r\n") {
      peer.received.clear();
      peer.unread = "VERSION 1.6.18\r\n";
    }
    if (std::exchange(peer.connecting, false)) {
      peer.events->on_writable();
    } else if (!peer.unread.empty() && std::exchange(peer.awaited, false)) {
      peer.events->on_readable();
    } else {
      return false;
    }
    return true;
  }

  std::unique_ptr<pipeline::Stream> connect(const config::Address& address,
                                            const std::optional<config::Tls>& /*tls*/,
                                            pipeline::StreamEvents& events) override {
    Peer& peer = address.port == 1 ? server : far_server;
    peer = {.events = &events, .connecting = true};
    return std::make_unique<PeerStream>(peer);
  }
  [[nodiscard]] Duration unix_time() const override { return std::chrono::seconds(1'800'000'000); }
  void post(std::function<void()> work) override { work(); }
  void request_turn_end() override { turn_due_ = true; }
  void request_wake(TimePoint /*deadline*/) override {}

  bool turn_due_ = false;
  routing::Shared shared_{1};
  pipeline::Worker worker_{*this, shared_, 0, *this, {protocol(), protocol()}};
};

// One request's way to the server and back.
struct Transcript {
  std::string request;
  std::string forwarded;
  std::string reply;
  std::string presented;
};

// Plays each transcript twice: whole, and then a byte at a time in both directions.
inline void play(std::initializer_list<Transcript> transcripts, const std::string& route_settings = "") {
  Proxy proxy("", route_settings);
  for (const Transcript& expected : transcripts) {
    SCOPED_TRACE(testing::PrintToString(expected.request));
    EXPECT_EQ(proxy.forwarded(expected.request), expected.forwarded);
    EXPECT_EQ(proxy.presented(expected.reply), expected.presented);
    for (const char& byte : expected.request) proxy.send(proxy.client, {&byte, 1});
    EXPECT_EQ(proxy.server.take(), expected.forwarded);
    for (const char& byte : expected.reply) proxy.send(proxy.server, {&byte, 1});
    EXPECT_EQ(proxy.client.take(), expected.presented);
  }
}

}  // namespace sluice::memcached::rig
