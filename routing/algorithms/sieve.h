// A cache bounded by bytes, with SIEVE eviction: a hit only sets a bit, and a hand that sweeps from old to
// new evicts the first entry whose bit is clear.
#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "routing/core/memory.h"

namespace sluice::routing {

template <class Value>
class Sieve {
 public:
  explicit Sieve(std::size_t capacity) : capacity_(capacity) {}
  Sieve(const Sieve&) = delete;
  Sieve& operator=(const Sieve&) = delete;
  ~Sieve() { order_.clear(); }

  // Valid until the next change.
  Value* find(std::uint64_t key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    found->second->visited = true;
    return &found->second->value;
  }

  // Likewise, but does not count as a use.
  Value* peek(std::uint64_t key) {
    const auto found = index_.find(key);
    return found == index_.end() ? nullptr : &found->second->value;
  }

  // `size` is what the value holds outside itself. One that would take much of the cache is not kept.
  void insert(std::uint64_t key, Value value, std::size_t size) {
    size += entry_overhead;
    const auto found = index_.find(key);
    if (size > capacity_ / 4) {
      if (found != index_.end()) erase(*found->second);
      return;
    }
    Entry* entry = found == index_.end() ? nullptr : found->second.get();
    if (entry == nullptr) {
      full_ = size_ + size > capacity_;
      shrink_to(capacity_ - size);
      entry = index_.emplace(key, std::make_unique<Entry>()).first->second.get();
      entry->key = key;
      order_.push_back(*entry);
    }
    entry->value = std::move(value);
    size_ += size - std::exchange(entry->size, size);
    shrink_to(capacity_);
  }

  void shrink_to(std::size_t size) {
    while (size_ > size) {
      if (hand_ == order_.end()) hand_ = order_.begin();
      if (std::exchange(hand_->visited, false)) {
        ++hand_;
      } else {
        erase(*hand_);
      }
    }
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  // Whether the last new entry had to evict another.
  [[nodiscard]] bool full() const { return full_; }

 private:
  struct Entry : boost::intrusive::list_base_hook<>, memory::Pooled {
    Value value;
    std::uint64_t key = 0;
    std::size_t size = 0;
    bool visited = false;
  };
  using Slot = std::pair<const std::uint64_t, std::unique_ptr<Entry>>;

  static constexpr std::size_t entry_overhead = memory::rounded(sizeof(Entry)) + 4 * sizeof(Slot);

  void erase(Entry& entry) {
    const auto position = order_.iterator_to(entry);
    if (hand_ == position) ++hand_;
    order_.erase(position);
    size_ -= entry.size;
    index_.erase(std::uint64_t{entry.key});
  }

  const std::size_t capacity_;
  std::size_t size_ = 0;
  bool full_ = false;
  boost::intrusive::list<Entry> order_;  // oldest first
  typename boost::intrusive::list<Entry>::iterator hand_ = order_.end();
  boost::unordered_flat_map<std::uint64_t, std::unique_ptr<Entry>, boost::hash<std::uint64_t>,
                            std::equal_to<>, memory::Allocator<Slot>>
      index_;
};

}  // namespace sluice::routing
