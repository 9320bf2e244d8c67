// A byte queue and the line and number helpers that the benchmark's programs share. They use none of the
// proxy's code, so that a fault there cannot hide itself.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace sluice::bench {

class Buffer {
 public:
  std::string_view view() const { return {storage_.data() + begin_, end_ - begin_}; }
  bool empty() const { return begin_ == end_; }

  void consume(std::size_t size) {
    begin_ += size;
    if (begin_ == end_) clear();
  }
  void clear() { begin_ = end_ = 0; }

  // Room for a read, which grows while reads fill it. `commit_read` says how many bytes came.
  std::span<char> read_space() { return space(read_size_); }
  void commit_read(std::size_t size) {
    end_ += size;
    if (end_ == storage_.size() && read_size_ < largest_read) read_size_ *= 2;
  }

  // Appends texts and decimal numbers.
  template <typename... Parts>
  void append(const Parts&... parts) {
    (append_one(parts), ...);
  }

 private:
  static constexpr std::size_t largest_read = 128 << 10;

  std::span<char> space(std::size_t size) {
    if (storage_.size() - end_ < size) make_room(size);
    return std::span(storage_).subspan(end_);
  }

  void append_one(std::string_view text) {
    std::ranges::copy(text, space(text.size()).data());
    end_ += text.size();
  }
  void append_one(std::size_t number) {
    constexpr std::size_t most_digits = 20;
    char* first = space(most_digits).data();
    end_ += std::to_chars(first, first + most_digits, number).ptr - first;
  }

  void make_room(std::size_t size) {
    if (begin_ > 0) std::memmove(storage_.data(), storage_.data() + begin_, end_ - begin_);
    end_ -= begin_;
    begin_ = 0;
    // Leaving half free keeps moves rare.
    if (storage_.size() < 2 * (end_ + size)) storage_.resize(2 * (end_ + size));
  }

  std::vector<char> storage_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t read_size_ = 512;
};

// Removes a whole line from `input` and returns it without its ending.
inline std::optional<std::string_view> take_line(std::string_view& input) {
  const auto end = input.find('\n');
  if (end == std::string_view::npos) return std::nullopt;
  const auto line = input.substr(0, end == 0 ? 0 : end - 1);
  input.remove_prefix(end + 1);
  return line;
}

// Removes `size` bytes and the line ending after them from `input`.
inline std::optional<std::string_view> take_body(std::string_view& input, std::size_t size) {
  if (input.size() < size + 2) return std::nullopt;
  const auto body = input.substr(0, size);
  input.remove_prefix(size + 2);
  return body;
}

inline std::string_view take_word(std::string_view& line) {
  const auto word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(line.size(), word.size() + 1));
  return word;
}

// The decimal number that `text` starts with, or 0.
inline std::size_t leading_number(std::string_view text) {
  std::size_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

inline std::size_t last_number(std::string_view line) {
  return leading_number(line.substr(line.rfind(' ') + 1));
}

}  // namespace sluice::bench
