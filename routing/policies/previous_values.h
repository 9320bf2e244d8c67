// The last hits of all routes with `serve_stale`, for readers that would otherwise wait. Shared by the
// workers.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "routing/algorithms/sieve.h"
#include "routing/policies/signature.h"

namespace sluice::routing {

class PreviousValues {
 public:
  explicit PreviousValues(std::size_t capacity) : values_(capacity) {}

  // `pool` tells apart the same read of different pools.
  void keep(std::uint64_t pool, const Request& hit, TimePoint now) {
    const std::uint64_t signature = pool + signature_of(hit);
    const std::string_view reply = hit.reply.bytes;
    const std::scoped_lock lock(mutex_);
    if (Value* value = find(signature, hit); value != nullptr && value->reply == reply) {
      value->seen = now;
    } else {
      values_.insert(signature, {Text(hit.bytes.view()), Text(reply), now},
                     memory::rounded(hit.bytes.size() + 1) + memory::rounded(reply.size() + 1));
    }
  }

  std::optional<Reply> recall(std::uint64_t pool, const Request& read, TimePoint not_before) {
    const std::scoped_lock lock(mutex_);
    const Value* value = find(pool + signature_of(read), read);
    if (value == nullptr || value->seen < not_before) return std::nullopt;
    return Reply{Outcome::hit, Bytes::copy(value->reply)};
  }

 private:
  // Counted like Bytes, but free to pass between workers.
  using Text = std::basic_string<char, std::char_traits<char>, memory::Allocator<char>>;

  struct Value {
    Text question;
    Text reply;
    TimePoint seen;
  };

  Value* find(std::uint64_t signature, const Request& read) {
    Value* value = values_.find(signature);
    return value != nullptr && value->question == read.bytes.view() ? value : nullptr;
  }

  std::mutex mutex_;
  Sieve<Value> values_;
};

}  // namespace sluice::routing
