#include "routing/core/memory.h"

#include <atomic>
#include <new>
#include <utility>

namespace sluice::memory {
namespace {

std::atomic<std::int64_t> bytes_in_use{0};

// malloc's own header, which is a fifth of the smallest piece.
constexpr std::size_t system_overhead = 16;

}  // namespace

void* detail::take_from_system(std::size_t piece) {
  charge(static_cast<std::int64_t>(piece + system_overhead));
  return ::operator new(piece);
}

void detail::return_to_system(void* pointer, std::size_t piece) noexcept {
  charge(-static_cast<std::int64_t>(piece + system_overhead));
  ::operator delete(pointer);
}

void keep_spares([[maybe_unused]] std::size_t limit) {
#ifndef SLUICE_SANITIZED
  detail::spares.limit = limit;
#endif
}

void drop_spares() {
  std::size_t piece = 1;
  for (auto*& list : detail::spares.lists) {
    while (list != nullptr) detail::return_to_system(std::exchange(list, list->next), piece);
    piece *= 2;
  }
  detail::spares.bytes = 0;
}

std::size_t in_use() { return static_cast<std::size_t>(bytes_in_use.load(std::memory_order_relaxed)); }

void charge(std::int64_t bytes) { bytes_in_use.fetch_add(bytes, std::memory_order_relaxed); }

}  // namespace sluice::memory
