#include "proxy/pipeline/output.h"

#include <algorithm>
#include <array>

namespace sluice::pipeline {
namespace {

constexpr std::size_t tail_room = std::size_t{32} * 1024 - Bytes::overhead;

}  // namespace

void Output::append_slowly(std::string_view text) {
  seal_tail();
  tail_ = Bytes::uninitialized(std::max(text.size(), tail_room));
  tail_begin_ = 0;
  tail_end_ = text.copy(tail_.writable(), text.size());
  size_ += text.size();
}

void Output::share(const Bytes& bytes) {
  seal_tail();
  sealed_.push_back(bytes);
  size_ += bytes.size();
}

void Output::seal_tail() {
  if (tail_begin_ != tail_end_) sealed_.push_back(tail_.slice(unsealed()));
  tail_begin_ = tail_end_;
}

Transfer Output::write_to(Stream& stream) {
  std::size_t total = 0;
  while (!empty()) {
    Transfer transfer;
    std::size_t offered = 0;
    if (sealed_.empty()) {
      const std::string_view only = unsealed();
      offered = only.size();
      transfer = stream.write({&only, 1});
    } else {
      seal_tail();
      std::array<std::string_view, Stream::most_pieces> pieces;
      const std::size_t count = std::min(pieces.size(), sealed_.size() - first_sealed_);
      for (std::size_t index = 0; index < count; ++index) {
        pieces[index] = sealed_[first_sealed_ + index];
        offered += pieces[index].size();
      }
      transfer = stream.write({pieces.data(), count});
    }
    if (transfer.status != Transfer::Status::moved) return {transfer.status, total};
    total += transfer.bytes;
    drop(transfer.bytes);
    if (transfer.bytes < offered) return {Transfer::Status::would_block, total};
  }
  return {Transfer::Status::moved, total};
}

void Output::drop(std::size_t size) {
  size_ -= size;
  if (empty()) {
    *this = {};
    return;
  }
  for (; first_sealed_ < sealed_.size() && size >= sealed_[first_sealed_].size(); ++first_sealed_) {
    size -= std::exchange(sealed_[first_sealed_], {}).size();
  }
  if (first_sealed_ < sealed_.size()) {
    Bytes& partial = sealed_[first_sealed_];
    partial = partial.slice(partial.view().substr(size));
  } else {
    tail_begin_ += size;
  }
  if (2 * first_sealed_ >= sealed_.size()) {
    sealed_.erase(sealed_.begin(), sealed_.begin() + static_cast<std::ptrdiff_t>(first_sealed_));
    first_sealed_ = 0;
  }
}

}  // namespace sluice::pipeline
