// One client's subscriptions. It has its own connection to each server that it listens on, always in
// RESP3, where messages cannot be mistaken for replies. Confirmations are made here, because only the
// proxy knows the client's totals.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "proxy/protocol/redis/session.h"

namespace sluice::redis {

class Subscriptions final : public memory::Pooled, routing::PushListener, routing::Timer {
 public:
  explicit Subscriptions(Session& session) : session_(session), client_(session.client) {}
  ~Subscriptions() { client_.caller().kept_bytes -= kept_bytes_; }

  Job change(Call& call, const Command& command);
  [[nodiscard]] bool any() const;
  // Whether, under a new table, messages are still published where this client listens.
  [[nodiscard]] bool still_hold() const;

 private:
  enum Family : std::uint8_t { channel, pattern, shard_channel };
  using Servers = Vector<routing::Server*>;
  using Names = std::map<std::string, Servers, std::less<>>;

  void on_push(Bytes message) override;
  // Messages have been lost, and closing is how a client comes to know that and to subscribe again.
  void on_connection_lost() override { client_.close_when_answered(); }
  void on_timer() override;

  [[nodiscard]] Servers servers_for(Family family, std::string_view name) const;
  const Names::value_type& list(Family family, const std::string& name);
  Names::node_type unlist(Family family, Names::iterator entry);
  // Returns the reason if some name was not taken.
  Task<std::optional<routing::Reply>> tell_servers(const Command& command, const Names& names);
  void go_without(routing::Server& server);
  void confirm(BytesBuilder& out, const Command& command, Family family, const std::string* name) const;

  Session& session_;
  pipeline::Client& client_;
  std::array<Names, 3> names_;
  std::map<routing::Server*, std::unique_ptr<routing::PrivateConnection>> connections_;
  std::set<const routing::Server*> absent_;  // could not be reached; `connections_` keeps them alive
  std::size_t kept_bytes_ = 0;
  bool pushed_ = false;  // since the last change began
};

}  // namespace sluice::redis
