// One Redis client: its connection state, and the dispatch of its commands.
#pragma once

#include <memory>
#include <optional>

#include "proxy/pipeline/client.h"
#include "proxy/protocol/redis/client_directory.h"
#include "proxy/protocol/redis/command_table.h"
#include "proxy/protocol/redis/footprint.h"
#include "proxy/protocol/redis/private_links.h"
#include "proxy/protocol/redis/request_parser.h"

namespace sluice::redis {

using pipeline::Call;

class Subscriptions;
class Transaction;

class Session final : public pipeline::Session {
 public:
  explicit Session(pipeline::Client& its_client);
  ~Session() override;

  bool serve_next(pipeline::Input& input) override;
  void present(Call& call, pipeline::Output& output) override { output.append(call.reply.bytes); }
  void on_input_ended() override;
  void on_new_table() override;

  [[nodiscard]] routing::Lane lane() const { return identity.details().lane; }
  // In RESP2 a subscriber's connection carries messages and little else.
  [[nodiscard]] bool only_listening() const;
  // In one command, in one transaction, and under WATCH.
  [[nodiscard]] std::size_t most_words() const { return parser_.most_words; }
  // Ends a transaction, its watches and all subscriptions. Call it inside a barrier.
  void drop_state();

  pipeline::Client& client;
  DirectoryEntry identity;
  PrivateLinks links;
  std::unique_ptr<Transaction> transaction;  // from the first WATCH or MULTI
  std::unique_ptr<Subscriptions> subscriptions;

  struct Blocked {
    const Footprint& footprint;
    PrivateLink& link;
  };
  const Blocked* blocked = nullptr;

 private:
  void follow_limits();
  void dispatch(Call& call, Arguments words);
  void refuse(Call& call, routing::Reply error) const;
  [[nodiscard]] std::optional<routing::Reply> objection(const Command* command, Arguments words) const;
  void route_single_key(Call& call, const Command& command, std::string_view key) const;
  void route_keys(Call& call, const Command& command, Arguments words);

  RequestParser parser_;
};

// Each kind of command has a file of its own. All of them end by completing the call. `words` point into
// the call's bytes, but the span itself lasts only until the first suspension.
Job run_split(Session& session, Call& call, const Command& command, Arguments words);
Job run_on_one_server(Session& session, Call& call, Footprint footprint);
Job run_blocking(Session& session, Call& call, Footprint footprint);
Job run_on_fleet(Session& session, Call& call, const Command& command);
Job run_administrative(Session& session, Call& call, const Command& command);
void run_connection_command(Session& session, Call& call, const Command& command, Arguments words);
void run_introspection(Session& session, Call& call, const Command& command);

routing::Reply wrong_arity_error(std::string_view command);
routing::Reply unknown_subcommand_error(const Command& command, std::string_view subcommand);
// The version that HELLO and INFO report: the oldest whose commands the proxy itself relies on.
inline constexpr std::string_view reported_version = "7.0.0";

}  // namespace sluice::redis
