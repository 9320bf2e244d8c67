// A response body that is made a piece at a time, so that its size does not decide the memory that it takes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <string>
#include <utility>

namespace sluice::admin {

class Document {
 public:
  // Appends the items from `first` up to `last`.
  using Writer = std::function<void(std::size_t first, std::size_t last, std::string& out)>;

  void add(std::size_t items, Writer write) {
    if (items != 0) sections_.push_back({items, std::move(write)});
  }
  void add(std::string text) {
    add(1, [text = std::move(text)](std::size_t, std::size_t, std::string& out) { out += text; });
  }

  [[nodiscard]] bool finished() const { return sections_.empty(); }

  // The next piece, which is empty only at the end.
  std::string take() {
    std::string piece;
    while (!finished() && piece.size() < piece_size) {
      auto& section = sections_.front();
      const auto first = std::exchange(section.done, std::min(section.done + batch_size, section.items));
      section.write(first, section.done, piece);
      if (section.done == section.items) sections_.pop_front();
    }
    return piece;
  }

 private:
  static constexpr std::size_t piece_size = 32 * 1024;
  static constexpr std::size_t batch_size = 32;

  struct Section {
    std::size_t items;
    Writer write;
    std::size_t done = 0;
  };
  std::deque<Section> sections_;
};

}  // namespace sluice::admin
