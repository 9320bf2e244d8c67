// Bytes that were read and not yet parsed. An idle connection holds none.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "routing/core/bytes.h"

namespace sluice::pipeline {

class Input {
 public:
  [[nodiscard]] std::string_view view() const { return {room_.data() + begin_, end_ - begin_}; }
  [[nodiscard]] std::size_t size() const { return end_ - begin_; }
  [[nodiscard]] bool empty() const { return begin_ == end_; }
  [[nodiscard]] std::size_t footprint() const { return room_.footprint(); }

  // Views of the dropped bytes stay valid until the next `prepare` or `settle`.
  void drop(std::size_t size) { begin_ += size; }

  // Keeps `part` of the view: shares it when it is large, and otherwise copies it, so that a small
  // message never pins a large buffer.
  [[nodiscard]] Bytes keep(std::string_view part) const {
    return worth_sharing(part.size()) ? room_.slice(part) : Bytes::copy(part);
  }
  Bytes take(std::size_t size) {
    Bytes taken = keep({room_.data() + begin_, size});
    drop(size);
    return taken;
  }

  // A parser's hint that the message at the front is at least this long.
  void expect(std::size_t size) { expected_end_ = begin_ + size; }

  // The memory that `prepare` would take beyond an ordinary read's.
  [[nodiscard]] std::size_t growth() const;
  std::span<char> prepare();
  void commit(std::size_t size) { end_ += size; }
  // Gives back the room that is not needed. Called when parsing stops.
  void settle();

 private:
  [[nodiscard]] bool worth_sharing(std::size_t size) const { return size >= room_.size() / 8; }
  // Zero when the present room will do.
  [[nodiscard]] std::size_t next_room() const;
  void move_to(Bytes room);

  Bytes room_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t expected_end_ = 0;
};

}  // namespace sluice::pipeline
