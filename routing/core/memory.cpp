#include "routing/core/memory.h"

#include <atomic>
#include <new>
#include <utility>

namespace sluice::memory {
namespace {

std::atomic<std::int64_t> bytes_in_use{0};

// malloc's own header, which is a fifth of the smallest piece.
constexpr std::size_t system_overhead = 16;

// Fresh memory costs a page fault for every 4 KiB, which is more than moving a large value through it does.
struct LargeSpare {
  void* pointer = nullptr;
  std::size_t piece = 0;
};
constinit thread_local std::array<LargeSpare, 8> large_spares;

void free_piece(void* pointer, std::size_t piece) {
  charge(-static_cast<std::int64_t>(piece + system_overhead));
  ::operator delete(pointer);
}

}  // namespace

void* detail::take_unlisted(std::size_t piece) {
  if (auto* kept = std::ranges::find(large_spares, piece, &LargeSpare::piece); kept != large_spares.end()) {
    spares.bytes -= piece;
    return std::exchange(*kept, {}).pointer;
  }
  charge(static_cast<std::int64_t>(piece + system_overhead));
  return ::operator new(piece);
}

void detail::release_unlisted(void* pointer, std::size_t piece) noexcept {
  auto* vacant = std::ranges::find(large_spares, 0U, &LargeSpare::piece);
  if (spares.bytes + piece > spares.limit || vacant == large_spares.end()) return free_piece(pointer, piece);
  spares.bytes += piece;
  *vacant = {pointer, piece};
}

void keep_spares([[maybe_unused]] std::size_t limit) {
#ifndef SLUICE_SANITIZED
  detail::spares.limit = limit;
#endif
}

void drop_spares() {
  std::size_t piece = 1;
  for (auto*& list : detail::spares.lists) {
    while (list != nullptr) free_piece(std::exchange(list, list->next), piece);
    piece *= 2;
  }
  for (const LargeSpare& kept : std::exchange(large_spares, {})) {
    if (kept.pointer != nullptr) free_piece(kept.pointer, kept.piece);
  }
  detail::spares.bytes = 0;
}

std::size_t in_use() { return static_cast<std::size_t>(bytes_in_use.load(std::memory_order_relaxed)); }

void charge(std::int64_t bytes) { bytes_in_use.fetch_add(bytes, std::memory_order_relaxed); }

}  // namespace sluice::memory
