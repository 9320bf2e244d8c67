#include "proxy/protocol/redis/transaction_plan.h"

#include <algorithm>

#include "proxy/protocol/redis/resp.h"

namespace sluice::redis {

using routing::Reply;

void keep_last_reply(routing::Request& request) {
  Reader reader(request.reply.bytes);
  std::string_view last;
  std::string_view first_error;
  while (!reader.done()) {
    if (last.starts_with('-') && first_error.empty()) first_error = last;
    last = reader.value();
  }
  if (last.starts_with("-EXECABORT") && !first_error.empty()) {
    request.reply =
        error_reply("EXECABORT Transaction discarded because of: " + std::string(Reader(first_error).text()));
    return;
  }
  if (last.starts_with('-') && request.reply.succeeded()) request.reply.outcome = routing::Outcome::error;
  request.reply.bytes = request.reply.bytes.slice(last);
}

bool committed(const Reply& reply) {
  return reply.bytes.view().starts_with('*') && !reply.bytes.view().starts_with("*-");
}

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
          "one "
          "hash tag, as in {user:7}:cart, or set transactions: per_shard on the listener");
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
    const Bytes bytes = command.step == 1
                            ? encode_command({command.name, words[position]})
                            : encode_command({command.name, words[position], words[position + 1]});
    if (auto failure = place(command, bytes)) return failure;
  }
  return std::nullopt;
}

std::optional<Reply> TransactionPlan::place(const Command& command, const Bytes& bytes) {
  Footprint own(lane_);
  if (auto refusal = own.add_command(routes_, command, bytes, arguments_of(bytes))) return refusal;
  // A command with no key joins the first part, and the first command with a key decides that part's server.
  auto part = std::ranges::find_if(parts_, [&](const Part& candidate) {
    const routing::Shard shard = candidate.footprint.shard();
    return own.shard().server == nullptr || shard.server == nullptr || shard == own.shard();
  });
  if (part == parts_.end()) part = parts_.insert(part, {Footprint(lane_), {}});
  part->footprint.absorb(std::move(own));
  if (command.writes() || command.routing == Routing::publish) part->request.kind = routing::Kind::update;
  pieces_.push_back({static_cast<std::size_t>(part - parts_.begin()), bytes});
  return std::nullopt;
}

void TransactionPlan::assemble() {
  Vector<BytesBuilder> builders(parts_.size());
  for (auto& builder : builders) builder << "*1\r\n$5\r\nMULTI\r\n";
  for (const Piece& piece : pieces_) {
    builders[piece.part] << piece.bytes.view();
    ++parts_[piece.part].request.replies;
  }
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    routing::Request& request = parts_[index].request;
    request.bytes = (builders[index] << "*1\r\n$4\r\nEXEC\r\n").finish();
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
    const auto error = std::ranges::find_if(values, [](auto value) { return value.starts_with('-'); });
    if (error != values.end() || command.pieces == 1 || command.name == "MSET") {
      out << (error == values.end() ? values.front() : *error);
    } else if (command.name == "MGET") {
      out << ArrayOf{values.size()};
      for (const auto value : values) {
        Reader array(value);
        array.enter();
        out << array.rest();
      }
    } else {
      std::int64_t total = 0;
      for (const auto value : values) total += Reader(value).integer();
      out << Integer{total};
    }
  }
  return built_reply(out);
}

}  // namespace sluice::redis
