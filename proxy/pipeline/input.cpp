#include "proxy/pipeline/input.h"

#include <algorithm>

namespace sluice::pipeline {
namespace {

// Taken for each read and given back after it, so a worker mostly reuses one that is warm in the cache.
constexpr std::size_t ordinary_room = std::size_t{256} * 1024 - Bytes::overhead;
constexpr std::size_t least_read = std::size_t{16} * 1024;

}  // namespace

std::size_t Input::next_room() const {
  const std::size_t free = room_.size() - end_;
  const bool message_fits = expected_end_ <= room_.size();
  const bool message_unfinished = expected_end_ > end_;
  if (message_fits && (message_unfinished || free >= least_read)) return 0;
  // A declared length is believed only in proportion to what has arrived, so lying costs the liar.
  const std::size_t declared = message_unfinished ? expected_end_ - begin_ : 0;
  const std::size_t wanted =
      declared > 2 * size() ? std::min(declared + least_read, 16 * size()) : 2 * size();
  if (free >= least_read && wanted <= room_.size() - begin_) return 0;
  return std::max(wanted, ordinary_room);
}

std::size_t Input::growth() const {
  if (empty()) return 0;
  const std::size_t room = next_room();
  return room > ordinary_room ? room : 0;
}

std::span<char> Input::prepare() {
  if (const std::size_t room = next_room(); room != 0) move_to(Bytes::uninitialized(room));
  return {room_.writable() + end_, room_.size() - end_};
}

void Input::settle() {
  if (empty()) {
    *this = {};
  } else if (!worth_sharing(size())) {
    move_to(Bytes::uninitialized(size()));
  }
}

void Input::move_to(Bytes room) {
  expected_end_ = expected_end_ > end_ ? expected_end_ - begin_ : 0;
  end_ = view().copy(room.writable(), size());
  begin_ = 0;
  room_ = std::move(room);
}

}  // namespace sluice::pipeline
