// The last hits of a route with `serve_stale`, for readers that would otherwise wait. Shared by the workers.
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

  void keep(const Request& hit, TimePoint now) {
    const std::uint64_t signature = signature_of(hit);
    const std::string_view bytes = hit.reply.bytes;
    const std::scoped_lock lock(mutex_);
    if (Value* value = values_.find(signature); value != nullptr && value->reply == bytes) {
      value->seen = now;
    } else {
      values_.insert(signature, {std::string(bytes), now}, bytes.size());
    }
  }

  std::optional<Reply> recall(const Request& read, TimePoint not_before) {
    const std::scoped_lock lock(mutex_);
    const Value* value = values_.find(signature_of(read));
    if (value == nullptr || value->seen < not_before) return std::nullopt;
    return Reply{Outcome::hit, Bytes::copy(value->reply)};
  }

 private:
  struct Value {
    std::string reply;
    TimePoint seen;
  };

  std::mutex mutex_;
  Sieve<Value> values_;
};

}  // namespace sluice::routing
