// Shares a transaction's commands out among the servers, and puts their replies back in the order sent.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "proxy/protocol/redis/footprint.h"

namespace sluice::redis {

struct QueuedCommand {
  Bytes bytes;
  Command command;
};

class TransactionPlan {
 public:
  // One MULTI to EXEC on one server.
  struct Part {
    Footprint footprint;
    routing::Request request;
    std::size_t size = 0;  // of its commands
  };

  TransactionPlan(const routing::ListenerRoutes& routes, routing::Lane lane) : routes_(routes), lane_(lane) {}

  // Returns the refusal, if there is one. Otherwise there is at least one part, and the first has the
  // watched keys.
  std::optional<routing::Reply> build(std::span<const QueuedCommand> commands,
                                      std::span<const Bytes> watched);
  [[nodiscard]] std::span<Part> parts() { return parts_; }
  // Each part's reply must be that of its EXEC alone.
  [[nodiscard]] routing::Reply merge() const;

 private:
  // A command as one server runs it.
  struct Piece {
    std::size_t part;
    Bytes bytes;
  };
  // Where one of the client's commands went: `pieces` in a row, from `first_piece`.
  struct Placed {
    std::string_view name;
    std::size_t first_piece;
    std::size_t pieces;
  };

  std::optional<routing::Reply> place_per_shard(const QueuedCommand& queued);
  std::optional<routing::Reply> place(const Command& command, const Bytes& bytes);
  std::size_t part_for(routing::Shard shard);
  void assemble();

  const routing::ListenerRoutes& routes_;
  routing::Lane lane_;
  Vector<Part> parts_;
  std::map<std::pair<const routing::Server*, std::uint32_t>, std::size_t> later_parts_;  // by shard
  Vector<Piece> pieces_;
  Vector<Placed> placed_;
};

}  // namespace sluice::redis
