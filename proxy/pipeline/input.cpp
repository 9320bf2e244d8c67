#include "proxy/pipeline/input.h"

#include <algorithm>

namespace sluice::pipeline {
namespace {

// Taken for each read and given back after it, so a worker mostly reuses one that is warm in the cache.
constexpr std::size_t ordinary_room = std::size_t{256} * 1024 - Bytes::overhead;
constexpr std::size_t least_read = std::size_t{16} * 1024;
// A declared length is believed only in proportion to what has arrived, so lying costs the liar.
constexpr std::size_t most_credit = 64;

}  // namespace

std::size_t Input::next_room() const {
  const bool message_unfinished = expected_end_ > end_;
  if (message_unfinished && expected_end_ <= room_.size()) return 0;
  // A message that is too large for its room fills it first, to earn a larger one in few steps.
  const bool outgrows_any = expected_end_ - begin_ > room_.size();
  if (room_.size() - end_ >= least_read && (!message_unfinished || outgrows_any)) return 0;
  if (size() < ordinary_room / 2) return ordinary_room;
  const std::size_t declared = message_unfinished ? expected_end_ - begin_ : 0;
  // Doubling keeps the copying linear when a message is made of many short parts.
  return declared > 2 * size() ? std::min(declared + least_read, most_credit * size()) : 2 * size();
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
  } else if (size() < room_.size() / (room_.size() > ordinary_room ? most_credit : 8)) {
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
