#include "proxy/pipeline/split.h"

#include <algorithm>

#include "proxy/pipeline/worker.h"

namespace sluice::pipeline {
namespace {

constexpr std::size_t most_parts_searched = 8;
constexpr std::string_view too_many_keys = "too many keys in one command for limits.memory";
// The gate's work for each key grows with the number that are under way.
constexpr std::size_t most_parts_under_way = 1024;

}  // namespace

Split::Split(Client& client, Call& call, std::size_t key_count) : client_(client), call_(call) {
  const std::size_t parts =
      client.routes().plain() ? std::min(key_count, most_parts_searched / 2) : key_count;
  // Each part that passes through policies takes about its own size again, in frames and bytes.
  if (!client.worker().afford(key_count * sizeof(Key) + 3 * parts * sizeof(Part))) {
    refusal_ = client.dialect().refusal(too_many_keys);
    return;
  }
  keys_.reserve(key_count);
  parts_.reserve(parts);
}

Split::~Split() { client_.caller().held_bytes -= reply_bytes_; }

bool Split::add(std::string_view key) {
  if (refusal_) return false;
  routing::Entrance* entrance = client_.routes().match(key);
  if (entrance == nullptr) {
    refusal_ = client_.routes().no_route(key);
    return false;
  }
  if (keys_.empty()) call_.counters = &entrance->counters();
  routing::Shard shard;
  if (entrance->plain()) {
    shard = entrance->pool().locate(key);
    if (shard.server == nullptr) {
      refusal_ = entrance->pool().no_members();
      return false;
    }
  }
  // A Cluster may take a part for each key, which the constructor did not count on.
  if (parts_.size() == parts_.capacity() && !client_.worker().afford(3 * parts_.size() * sizeof(Part))) {
    refusal_ = client_.dialect().refusal(too_many_keys);
    return false;
  }
  const std::uint32_t part = part_for(shard, *entrance, key);
  routing::Request& request = parts_[part].request;
  request.replica_allowed =
      entrance->allows_replica(call_) && (parts_[part].keys == 0 || request.replica_allowed);
  ++parts_[part].keys;
  keys_.push_back({part, &entrance->counters()});
  return true;
}

std::uint32_t Split::part_for(routing::Shard shard, routing::Entrance& entrance, std::string_view key) {
  const auto next = static_cast<std::uint32_t>(parts_.size());
  const bool alone = shard.server == nullptr;
  if (!alone) {
    entrance.observe(key, call_.writes());
    // No early exit: which part a key belongs to is exactly what a processor cannot predict.
    std::uint32_t found = 0;
    for (std::uint32_t index = 0; index < std::min<std::size_t>(next, most_parts_searched); ++index) {
      const routing::Shard& known = parts_[index].shard;
      found += (index + 1) * static_cast<std::uint32_t>(known.server == shard.server) *
               static_cast<std::uint32_t>(known.slot == shard.slot);
    }
    if (found != 0) return found - 1;
    if (next >= most_parts_searched) {
      const auto [known, added] = part_by_shard_.try_emplace({shard.server, shard.slot}, next);
      if (!added) return known->second;
    }
  }
  Part& part = parts_.emplace_back();
  part.route = alone ? static_cast<routing::Route*>(&entrance) : shard.server;
  part.shard = shard;
  part.alone = alone;
  part.request.caller = call_.caller;
  part.request.lane = call_.lane;
  part.request.kind = call_.kind;
  part.request.slot = shard.slot;
  return next;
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
