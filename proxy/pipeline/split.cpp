#include "proxy/pipeline/split.h"

#include <algorithm>

#include "proxy/pipeline/worker.h"

namespace sluice::pipeline {
namespace {

constexpr std::size_t usual_shards = 4;
constexpr std::string_view too_many_keys = "too many keys in one command for limits.memory";
// The gate's work for each key grows with the number that are under way.
constexpr std::size_t most_parts_under_way = 1024;
// A part that passes through policies takes about twice its own size again, in frames and bytes.
constexpr std::size_t part_weight = 3 * sizeof(Split::Part);

}  // namespace

Split::Split(Client& client, Call& call, std::size_t key_count) : client_(client), call_(call) {
  const std::size_t parts = client.routes().plain() ? std::min(key_count, usual_shards) : key_count;
  if (!client.worker().afford(key_count * sizeof(Key) + parts * part_weight)) {
    refusal_ = client.dialect().refusal(too_many_keys);
    return;
  }
  keys_.reserve(key_count);
  parts_.reserve(parts);
  client.caller().held_bytes += charged_for_parts_ = std::min(parts, most_parts_under_way) * part_weight;
}

Split::~Split() { client_.caller().held_bytes -= charged_for_parts_ + reply_bytes_; }

bool Split::add(std::string_view key) {
  if (refusal_) return false;
  routing::Entrance* entrance = client_.routes().match(key);
  if (entrance == nullptr) return refuse(client_.routes().no_route(key));
  routing::Shard shard;
  std::uint32_t index = next_part();
  if (entrance->plain()) {
    shard = entrance->pool().locate(key);
    if (shard.server == nullptr) return refuse(entrance->pool().no_members());
    if (shard.server->state().has_outdated(key, call_.lane)) [[unlikely]]
      return refuse(entrance->pool().outdated_on(*shard.server));
    entrance->observe(key, call_.writes());
    index = part_for(shard);
  }
  if (index == next_part() && !add_part(shard, *entrance)) return false;
  Part& part = parts_[index];
  if (part.request.replica_allowed) part.request.replica_allowed = entrance->allows_replica(call_);
  ++part.keys;
  keys_.push_back({index, &entrance->counters()});
  return true;
}

bool Split::refuse(routing::Reply reason) {
  refusal_ = std::move(reason);
  return false;
}

// A shard that has no part yet gets the next.
std::uint32_t Split::part_for(routing::Shard shard) {
  const std::uint64_t mixed =
      (reinterpret_cast<std::uintptr_t>(shard.server) + shard.slot) * 0x9e3779b97f4a7c15;
  std::uint32_t& number = part_numbers_[(mixed >> 48) % part_numbers_.size()];
  if (number == 0) {
    number = next_part() + 1;
  } else if (parts_[number - 1].shard != shard) {
    return displaced_parts_.try_emplace({shard.server, shard.slot}, next_part()).first->second;
  }
  return number - 1;
}

bool Split::add_part(routing::Shard shard, routing::Entrance& entrance) {
  if (parts_.empty()) call_.counters = &entrance.counters();
  // A Cluster may take a part for each key, which the constructor did not count on.
  if (parts_.size() == parts_.capacity() && !client_.worker().afford(parts_.size() * part_weight)) {
    return refuse(client_.dialect().refusal(too_many_keys));
  }
  Part& part = parts_.emplace_back();
  part.alone = shard.server == nullptr;
  part.route = part.alone ? static_cast<routing::Route*>(&entrance) : shard.server;
  part.shard = shard;
  part.request.caller = call_.caller;
  part.request.lane = call_.lane;
  part.request.kind = call_.kind;
  part.request.replica_allowed = entrance.allows_replica(call_);
  part.request.slot = shard.slot;
  return true;
}

Task<bool> Split::run() {
  if (refusal_) co_return false;
  // Later requests must not overtake the parts that wait here.
  if (parts_.size() > most_parts_under_way) client_.serve_nothing_during(call_);
  for (std::size_t sent = 0; sent < parts_.size();) {
    const std::size_t end = std::min(parts_.size(), sent + most_parts_under_way);
    for (; sent < end; ++sent) send(*parts_[sent].route, parts_[sent].request);
    co_await replies();
  }
  co_return true;
}

void Split::receive(routing::Request& request) {
  const std::size_t size = request.reply.bytes.size();
  if (call_.caller->gone || reply_bytes_ + size > client_.worker().budget().request_size) {
    request.reply = client_.dialect().refusal("the reply is larger than limits.request_size");
  } else {
    reply_bytes_ += size;
    client_.caller().held_bytes += size;
  }
  Together::receive(request);
}

std::optional<routing::Reply> Split::failure() const {
  if (refusal_) return refusal_;
  for (const Part& part : parts_) {
    if (!part.request.reply.succeeded()) return part.request.reply;
  }
  return client_.refuse_merge(reply_bytes_);
}

}  // namespace sluice::pipeline
