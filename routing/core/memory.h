// The allocator of the request path, and the process-wide count behind `limits.memory`.
//
// Each thread keeps freed pieces for reuse. The count moves only when a piece comes from or returns to
// the system, so a warm worker touches no atomic.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace sluice::memory {

namespace detail {

inline constexpr std::size_t smallest_piece = 64;
inline constexpr std::size_t largest_listed_piece = std::size_t{1} << 20;

struct FreePiece {
  FreePiece* next;
};

struct Spares {
  std::array<FreePiece*, std::bit_width(largest_listed_piece)> lists{};
  std::size_t bytes = 0;
  std::size_t limit = 0;
};

inline constinit thread_local Spares spares;

inline FreePiece*& list_for(std::size_t piece) {
  return spares.lists[static_cast<std::size_t>(std::countr_zero(piece))];
}

void* take_unlisted(std::size_t piece);
void release_unlisted(void* pointer, std::size_t piece) noexcept;

}  // namespace detail

// Starts loading the first few lines of memory that will be needed soon. `start` may be null.
[[gnu::always_inline]] inline void prefetch(const void* start, std::size_t size) {
  constexpr std::size_t cache_line = 64;
  constexpr std::size_t most = 256;
  for (std::size_t offset = 0; offset < std::min(size, most); offset += cache_line) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic on null is undefined
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(start) + offset), 1);
  }
}

template <class T>
[[gnu::always_inline]] inline void prefetch(const T* object) {
  prefetch(object, sizeof(T));
}

// What `allocate(size)` really takes.
[[gnu::always_inline]] constexpr std::size_t rounded(std::size_t size) {
  if (size <= detail::largest_listed_piece) return std::bit_ceil(std::max(size, detail::smallest_piece));
  const std::size_t step = std::bit_floor(size) / 8;
  return (size + step - 1) / step * step;
}

// These two take a size that is already rounded.
[[gnu::always_inline]] inline void* take_piece(std::size_t piece) {
  if (piece <= detail::largest_listed_piece) {
    if (auto*& list = detail::list_for(piece); list != nullptr) {
      auto* reused = list;
      list = reused->next;
      // Other processes have had the core since these were freed.
      prefetch(list, piece);
      detail::spares.bytes -= piece;
      return reused;
    }
  }
  return detail::take_unlisted(piece);
}

[[gnu::always_inline]] inline void return_piece(void* pointer, std::size_t piece) noexcept {
  if (piece > detail::largest_listed_piece || detail::spares.bytes + piece > detail::spares.limit) {
    detail::release_unlisted(pointer, piece);
    return;
  }
  auto*& list = detail::list_for(piece);
  auto* freed = static_cast<detail::FreePiece*>(pointer);
  freed->next = list;
  list = freed;
  detail::spares.bytes += piece;
}

[[gnu::always_inline]] inline void* allocate(std::size_t size) { return take_piece(rounded(size)); }
[[gnu::always_inline]] inline void release(void* pointer, std::size_t size) noexcept {
  return_piece(pointer, rounded(size));
}

// How much this thread may keep for reuse. Nothing is kept by default, nor ever under a sanitizer.
void keep_spares(std::size_t limit);
// Frees what this thread has kept.
void drop_spares();

// Bytes held by all threads, spares included.
std::size_t in_use();
// Counts memory that was allocated some other way.
void charge(std::int64_t bytes);

// Base for objects that are made per request or per client.
struct Pooled {
  [[gnu::always_inline]] static void* operator new(std::size_t size) { return allocate(size); }
  [[gnu::always_inline]] static void operator delete(void* pointer, std::size_t size) {
    release(pointer, size);
  }
};

template <class T>
struct Allocator {
  using value_type = T;
  Allocator() = default;
  template <class Other>
  Allocator(const Allocator<Other>& /*other*/) {}
  // NOLINTBEGIN(bugprone-sizeof-expression): T may well be a pointer
  T* allocate(std::size_t count) { return static_cast<T*>(memory::allocate(count * sizeof(T))); }
  void deallocate(T* pointer, std::size_t count) { release(static_cast<void*>(pointer), count * sizeof(T)); }
  // NOLINTEND(bugprone-sizeof-expression)
  bool operator==(const Allocator&) const = default;
};

}  // namespace sluice::memory
