#include "tests/fuzz/targets/conversation.h"

#include <list>

#include "config/load.h"
#include "proxy/pipeline/worker.h"
#include "proxy/protocol/memcached/protocol.h"
#include "proxy/protocol/redis/protocol.h"
#include "tests/fuzz/targets/targets.h"

namespace sluice::fuzz {
namespace {

using pipeline::Transfer;

struct FarEnd {
  Responder responder;  // none for the client
  std::string unread;   // by the proxy
  std::string received;
  pipeline::StreamEvents* events = nullptr;
  bool connecting = false;
  bool awaited = false;
  bool ended = false;

  // False when there is nothing to do.
  bool step() {
    if (events == nullptr) return false;
    if (responder) {
      for (std::string_view commands = received; !commands.empty();) unread += responder(commands);
      received.clear();
    }
    if (std::exchange(connecting, false)) {
      events->on_writable();
    } else if ((ended || !unread.empty()) && std::exchange(awaited, false)) {
      events->on_readable();
    } else {
      return false;
    }
    return true;
  }
};

class NearEnd final : public pipeline::Stream {
 public:
  explicit NearEnd(FarEnd& far) : far_(far) {}
  ~NearEnd() override { far_.events = nullptr; }

  void deliver_to(pipeline::StreamEvents& events) override { far_.events = &events; }
  Transfer read(std::span<char> room) override {
    if (far_.unread.empty()) return {far_.ended ? Transfer::Status::ended : Transfer::Status::would_block};
    const std::size_t size = far_.unread.copy(room.data(), room.size());
    far_.unread.erase(0, size);
    return {.bytes = size};
  }
  Transfer write(std::span<const std::string_view> pieces) override {
    const std::size_t before = far_.received.size();
    for (const std::string_view piece : pieces) far_.received += piece;
    return {.bytes = far_.received.size() - before};
  }
  void await_readable() override { far_.awaited = true; }
  void await_writable() override {}
  void finish_writing() override { far_.ended = true; }
  void discard_unsent() override {}
  [[nodiscard]] const pipeline::Failure* failure() const override { return nullptr; }
  [[nodiscard]] std::string peer() const override { return "client:1"; }

 private:
  FarEnd& far_;
};

class Conversation final : routing::Loop, pipeline::Network {
 public:
  Conversation(const std::shared_ptr<const config::Table>& table, const Responder& responder)
      : Loop(1), responder_(responder) {
    worker_.install(routing::make_plan({.table = table}, nullptr, shared_), [] {});
    shared_.settled_generation = worker_.plan().generation;
    ++shared_.clients;
    worker_.adopt(table->listeners.front().listen, std::make_unique<NearEnd>(ends_.emplace_back()));
  }

  std::string run(const Pieces& pieces) {
    FarEnd& client = ends_.front();
    for (const std::string_view piece : pieces) {
      client.unread += piece;
      settle();
    }
    client.ended = true;
    settle();
    require(worker_.clients().empty(), "every request is answered, and a client that hangs up is closed");
    worker_.stop();
    settle();
    return client.received;
  }

 private:
  void settle() {
    for (bool busy = true; busy;) {
      busy = !posted_.empty();
      for (const auto& work : std::exchange(posted_, {})) work();
      for (FarEnd& end : ends_) busy = end.step() || busy;
    }
  }

  std::unique_ptr<pipeline::Stream> connect(const config::Address& /*address*/,
                                            const std::optional<config::Tls>& /*tls*/,
                                            pipeline::StreamEvents& events) override {
    ends_.push_back({.responder = responder_, .events = &events, .connecting = true});
    return std::make_unique<NearEnd>(ends_.back());
  }
  [[nodiscard]] Duration unix_time() const override { return 1'800'000'000s; }
  void post(std::function<void()> work) override { posted_.push_back(std::move(work)); }
  void request_turn_end() override {
    post([this] { end_turn(); });
  }
  void request_wake(TimePoint /*deadline*/) override {}

  const Responder& responder_;
  std::list<FarEnd> ends_;  // the client's first
  std::vector<std::function<void()>> posted_;
  routing::Shared shared_{1};
  pipeline::Worker worker_{*this, shared_, 0, *this, {redis::protocol(), memcached::protocol()}};
};

}  // namespace

std::shared_ptr<const config::Table> conversation_table(const std::string& protocol) {
  const std::string pool = "{protocol: " + protocol + ", data: cache, distribution: modulo, servers: ";
  return std::make_shared<const config::Table>(
      config::load_text("limits: {memory: 256MiB, request_size: 1KiB}\n"
                        "pools: {plain: " +
                            pool + "['a:1', 'b:1']}, guarded: " + pool +
                            "['c:1', 'd:1']}}\n"
                            "listeners: {app: {listen: '127.0.0.1:1', allow_flush: true, " +
                            (protocol == "redis" ? "transactions: per_shard, " : "") +
                            "routes: [{prefix: f, pool: guarded, failover: {}}, {pool: plain}]}}\n",
                        "fuzz.yaml"));
}

std::string converse(const std::shared_ptr<const config::Table>& table, const Responder& responder,
                     const Pieces& pieces) {
  const std::size_t before = memory::in_use();
  std::string replies = Conversation(table, responder).run(pieces);
  memory::drop_spares();
  require(memory::in_use() == before, "all counted memory is given back");
  return replies;
}

}  // namespace sluice::fuzz
