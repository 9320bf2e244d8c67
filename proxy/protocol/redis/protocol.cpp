#include "proxy/protocol/redis/protocol.h"

#include "proxy/protocol/redis/codec.h"
#include "proxy/protocol/redis/dialect.h"
#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/session.h"
#include "proxy/protocol/redis/topology/primary.h"

namespace sluice::redis {
namespace {

class Protocol final : public pipeline::Protocol {
 public:
  const routing::Dialect& dialect() const override { return dialect_; }

  std::unique_ptr<pipeline::Session> make_session(pipeline::Client& client) const override {
    return std::make_unique<Session>(client);
  }

  std::unique_ptr<pipeline::Codec> make_codec(pipeline::ConnectionSettings settings) const override {
    return std::make_unique<Codec>(std::move(settings));
  }

  routing::Request probe() const override { return {.bytes = encode_command({"PING"})}; }

  std::optional<routing::Request> fence(std::string_view connection) const override {
    const std::size_t space = connection.find(' ');
    if (space == std::string_view::npos) return std::nullopt;
    return routing::Request{.bytes = encode_command({"CLIENT", "KILL", "ID", connection.substr(0, space),
                                                     "ADDR", connection.substr(space + 1)})};
  }

  std::vector<ServerPointer> members(routing::Host& host, const routing::PoolPlan& pool) const override {
    const bool has_primaries = !pool.settings->cluster.empty() || pool.settings->sentinel;
    return has_primaries ? Primary::all_of(host, pool) : pipeline::Protocol::members(host, pool);
  }

 private:
  Dialect dialect_;
};

}  // namespace

const pipeline::Protocol& protocol() {
  static const Protocol instance;
  return instance;
}

}  // namespace sluice::redis
