#include "proxy/protocol/redis/transaction_plan.h"

#include <algorithm>

#include "proxy/protocol/redis/key_by_key.h"
#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/transaction_syntax.h"

namespace sluice::redis {

using routing::Reply;

std::optional<Reply> TransactionPlan::build(std::span<const QueuedCommand> commands,
                                            std::span<const Bytes> watched) {
  parts_.push_back({Footprint(lane_), {}});
  for (const Bytes& key : watched) {
    if (auto refusal = parts_.front().footprint.add_key(routes_, key, false)) return refusal;
  }
  for (const QueuedCommand& queued : commands) {
    const std::size_t first_piece = pieces_.size();
    if (auto refusal = place_per_shard(queued)) return refusal;
    const std::size_t pieces = pieces_.size() - first_piece;
    placed_.push_back({queued.command.name, first_piece, pieces});
    if (parts_.size() > 1 && routes_.settings().transactions == config::Transactions::atomic) {
      return error_reply(
          "CROSSSLOT sluice: this transaction's keys are on different servers, so none of it ran; give them "
          "one hash tag, as in {user:7}:cart, or set transactions: per_shard on the listener");
    }
  }
  if (Footprint& first = parts_.front().footprint; first.shard().server == nullptr) {
    if (auto refusal = first.add_shard(any_shard(routes_))) return refusal;
  }
  assemble();
  return std::nullopt;
}

// A command that may be split and spans servers becomes one command for each key.
std::optional<Reply> TransactionPlan::place_per_shard(const QueuedCommand& queued) {
  const Command& command = queued.command;
  auto refusal = place(command, queued.bytes);
  if (!refusal || command.routing != Routing::split) return refusal;
  const auto words = arguments_of(queued.bytes);
  for (std::size_t position = 1; position < words.size(); position += command.step) {
    if (auto failure = place(command, command_for_key(command, words, position))) return failure;
  }
  return std::nullopt;
}

std::optional<Reply> TransactionPlan::place(const Command& command, const Bytes& bytes) {
  Footprint own(lane_);
  if (auto refusal = own.add_command(routes_, command, bytes, arguments_of(bytes))) return refusal;
  const std::size_t index = part_for(own.shard());
  parts_[index].footprint.absorb(std::move(own));
  if (command.writes() || command.routing == Routing::publish)
    parts_[index].request.kind = routing::Kind::update;
  if (command.runs_lua()) set_form(parts_[index].request, Form::lua);
  parts_[index].size += bytes.size();
  pieces_.push_back({index, bytes});
  return std::nullopt;
}

// A command with no key joins the first part, and the first command with a key decides that part's server.
std::size_t TransactionPlan::part_for(routing::Shard shard) {
  const routing::Shard first = parts_.front().footprint.shard();
  if (shard.server == nullptr || first.server == nullptr || shard == first) return 0;
  const auto [known, added] = later_parts_.try_emplace({shard.server, shard.slot}, parts_.size());
  if (added) parts_.push_back({Footprint(lane_), {}});
  return known->second;
}

void TransactionPlan::assemble() {
  Vector<BytesBuilder> builders;
  builders.reserve(parts_.size());
  for (const Part& part : parts_) {
    builders.emplace_back(multi_command.size() + part.size + exec_command.size()) << multi_command;
  }
  for (const Piece& piece : pieces_) {
    builders[piece.part] << piece.bytes.view();
    ++parts_[piece.part].request.replies;
  }
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    routing::Request& request = parts_[index].request;
    request.bytes = (builders[index] << exec_command).finish();
    request.lane = lane_;
    ++request.replies;
  }
}

Reply TransactionPlan::merge() const {
  const auto ran = [](const Part& part) { return committed(part.request.reply); };
  if (parts_.size() == 1 || std::ranges::none_of(parts_, ran)) return parts_.front().request.reply;

  Vector<Reader> readers;
  for (const Part& part : parts_) readers.emplace_back(part.request.reply.bytes).enter();
  BytesBuilder out;
  out << ArrayOf{placed_.size()};
  Vector<std::string_view> values;
  for (const Placed& command : placed_) {
    values.clear();
    // The commands of a part that failed each get its error, in their own places.
    for (const Piece& piece : std::span(pieces_).subspan(command.first_piece, command.pieces)) {
      const Part& part = parts_[piece.part];
      values.push_back(ran(part) ? readers[piece.part].value() : part.request.reply.bytes.view());
    }
    merge_key_replies(out, command.name, values);
  }
  return built_reply(out);
}

}  // namespace sluice::redis
