// Bytes waiting to be written. Small pieces are copied together and large ones are shared.
#pragma once

#include <cstddef>
#include <cstring>
#include <string_view>

#include "proxy/pipeline/stream.h"
#include "routing/core/bytes.h"

namespace sluice::pipeline {

class Output {
 public:
  void append(std::string_view text) {
    if (text.size() > tail_.size() - tail_end_) return append_slowly(text);
    tail_end_ += text.copy(tail_.writable() + tail_end_, text.size());
    size_ += text.size();
  }
  void append(const Bytes& bytes) {
    if (bytes.size() < shared_from) return append(bytes.view());
    share(bytes);
  }
  void append(const char* literal) { append(std::string_view(literal)); }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  // Writes until nothing is left or the stream takes no more, and reports the total.
  Transfer write_to(Stream& stream);

 private:
  static constexpr std::size_t shared_from = 4096;

  void append_slowly(std::string_view text);
  void share(const Bytes& bytes);
  void seal_tail();
  void drop(std::size_t size);
  [[nodiscard]] std::string_view unsealed() const {
    return {tail_.data() + tail_begin_, tail_end_ - tail_begin_};
  }

  Vector<Bytes> sealed_;
  std::size_t first_sealed_ = 0;
  Bytes tail_;
  std::size_t tail_begin_ = 0;
  std::size_t tail_end_ = 0;
  std::size_t size_ = 0;
};

}  // namespace sluice::pipeline
