// A counted view of immutable bytes. The count is not atomic: a Bytes never leaves its worker.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

#include "routing/core/memory.h"

namespace sluice {

class Bytes {
 public:
  Bytes() = default;
  Bytes(const Bytes& other) : block_(other.block_), view_(other.view_) {
    if (block_ != nullptr) ++block_->references;
  }
  Bytes(Bytes&& other) noexcept
      : block_(std::exchange(other.block_, nullptr)), view_(std::exchange(other.view_, {})) {}
  Bytes& operator=(Bytes other) noexcept {
    std::swap(block_, other.block_);
    view_ = other.view_;
    return *this;
  }
  [[gnu::always_inline]] ~Bytes() {
    if (block_ != nullptr && --block_->references == 0) release(block_);
  }

  // Refers to text that lives for ever.
  static Bytes literal(std::string_view text) { return {nullptr, text}; }

  // Room for the caller to fill through `writable` before anyone reads it.
  static Bytes uninitialized(std::size_t size) {
    const std::size_t footprint = memory::rounded(size + overhead);
    auto* block = new (memory::take_piece(footprint)) Block{1, footprint};
    return {block, {reinterpret_cast<const char*>(block + 1), size}};
  }

  static Bytes copy(std::string_view text) {
    Bytes bytes = uninitialized(text.size());
    text.copy(bytes.writable(), text.size());
    return bytes;
  }

  static Bytes join(std::initializer_list<std::string_view> pieces) {
    std::size_t size = 0;
    for (const auto piece : pieces) size += piece.size();
    Bytes bytes = uninitialized(size);
    char* end = bytes.writable();
    for (const auto piece : pieces) end += piece.copy(end, piece.size());
    return bytes;
  }

  // Shares the bytes of `part`, which lies inside this view.
  [[nodiscard]] Bytes slice(std::string_view part) const {
    Bytes shared = *this;
    shared.view_ = part;
    return shared;
  }

  [[nodiscard]] std::string_view view() const { return view_; }
  operator std::string_view() const { return view_; }
  [[nodiscard]] const char* data() const { return view_.data(); }
  [[nodiscard]] char* writable() const { return const_cast<char*>(view_.data()); }
  [[nodiscard]] std::size_t size() const { return view_.size(); }
  [[nodiscard]] bool empty() const { return view_.empty(); }
  [[nodiscard]] bool shared() const { return block_ != nullptr && block_->references > 1; }
  // Starts loading the first bytes, and their count of references.
  void prefetch() const { memory::prefetch(block_, overhead + view_.size()); }
  // The memory that this view keeps alive.
  [[nodiscard]] std::size_t footprint() const { return block_ == nullptr ? 0 : block_->footprint; }

  static constexpr std::size_t overhead = 2 * sizeof(std::size_t);

 private:
  struct Block {
    std::size_t references;
    std::size_t footprint;
  };

  Bytes(Block* block, std::string_view view) : block_(block), view_(view) {}
  // Apart, so that the destructor stays small enough to be inlined everywhere.
  [[gnu::noinline]] static void release(Block* block) { memory::return_piece(block, block->footprint); }

  Block* block_ = nullptr;
  std::string_view view_;
};

// Builds a Bytes of a size that is not known beforehand.
class BytesBuilder {
 public:
  explicit BytesBuilder(std::size_t expected = 0) { reserve(expected); }

  [[gnu::always_inline]] BytesBuilder& operator<<(std::string_view text) {
    if (size_ + text.size() > room_.size()) reserve(2 * size_ + text.size());
    size_ += text.copy(room_.writable() + size_, text.size());
    return *this;
  }
  BytesBuilder& operator<<(std::integral auto number) {
    std::array<char, 24> digits;
    const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
    return *this << std::string_view(digits.data(), end);
  }
  BytesBuilder& operator<<(char character) {
    if (size_ == room_.size()) reserve(2 * size_);
    room_.writable()[size_++] = character;
    return *this;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  // Leaves the builder empty.
  Bytes finish() {
    const Bytes room = std::move(room_);
    return room.slice({room.data(), std::exchange(size_, 0)});
  }

 private:
  [[gnu::noinline]] void reserve(std::size_t size) {
    Bytes larger = Bytes::uninitialized(memory::rounded(size + Bytes::overhead) - Bytes::overhead);
    room_.view().copy(larger.writable(), size_);
    room_ = std::move(larger);
  }

  Bytes room_;
  std::size_t size_ = 0;
};

// A vector whose storage is pooled and counted.
template <class T>
using Vector = std::vector<T, memory::Allocator<T>>;

}  // namespace sluice
