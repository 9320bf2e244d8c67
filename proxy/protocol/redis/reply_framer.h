// Finds where RESP2 or RESP3 values end. It counts the values still owed and keeps no stack, so any depth
// of nesting is free, and it never looks at a byte twice, however the input is cut.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "proxy/protocol/redis/length_line.h"

namespace sluice::redis {

class ReplyFramer {
 public:
  enum class Status : std::uint8_t { complete, incomplete, malformed };

  // Goes on from where the last values ended.
  void start(std::uint64_t values) { owed_ = values; }

  Status scan(std::string_view bytes) {
    while (true) {
      if (!line_end_due_) skip_whole_strings(bytes);
      if (const Status status = finish_value(bytes); status != Status::complete) return status;
      if (owed_ == 0) return Status::complete;
      if (const Status status = begin_value(bytes); status != Status::complete) return status;
    }
  }

  [[nodiscard]] std::size_t scanned() const { return scanned_; }
  // The least that the values will take.
  [[nodiscard]] std::size_t known_size() const { return scanned_ + content_left_ + (line_end_due_ ? 2 : 0); }
  // The caller has dropped what was scanned.
  void forget_scanned() { scanned_ = 0; }

 private:
  static constexpr std::int64_t most_elements = std::int64_t{1} << 32;

  // The common case, without the bookkeeping that a cut needs.
  void skip_whole_strings(std::string_view bytes) {
    for (; owed_ != 0; --owed_) {
      const std::size_t end = end_of_bulk(bytes, scanned_);
      if (end == 0) return;
      scanned_ = end;
    }
  }

  Status begin_value(std::string_view bytes) {
    if (scanned_ == bytes.size()) return Status::incomplete;
    const char type = bytes[scanned_];
    switch (type) {
      case '+':
      case '-':
      case ':':
      case '_':
      case ',':
      case '#':
      case '(':
        ++scanned_;
        --owed_;
        in_line_ = line_end_due_ = true;
        return Status::complete;
      case '$':
      case '=':
      case '!':
      case '*':
      case '~':
      case '>':
      case '%':
      case '|': break;
      default: return Status::malformed;
    }
    const LengthLine line = read_length_line(bytes, scanned_ + 1);
    if (line.status == LengthLine::Status::incomplete) return Status::incomplete;
    if (line.status == LengthLine::Status::malformed || line.value < -1 || line.value > most_elements) {
      return Status::malformed;
    }
    scanned_ = line.end;
    if (type != '|') --owed_;  // an attribute only precedes its value
    if (line.value < 0) return Status::complete;
    const auto length = static_cast<std::uint64_t>(line.value);
    if (type == '$' || type == '=' || type == '!') {
      content_left_ = length;
      line_end_due_ = true;
    } else {
      owed_ += type == '%' || type == '|' ? 2 * length : length;
    }
    return Status::complete;
  }

  Status finish_value(std::string_view bytes) {
    if (!line_end_due_) return Status::complete;
    if (in_line_) {
      scanned_ = std::min(bytes.find('\r', scanned_), bytes.size());
      in_line_ = scanned_ == bytes.size();
    } else {
      const std::size_t taken = std::min(content_left_, bytes.size() - scanned_);
      scanned_ += taken;
      content_left_ -= taken;
    }
    if (bytes.size() - scanned_ < 2) return Status::incomplete;
    if (bytes[scanned_] != '\r' || bytes[scanned_ + 1] != '\n') return Status::malformed;
    scanned_ += 2;
    line_end_due_ = false;
    return Status::complete;
  }

  std::size_t scanned_ = 0;
  std::uint64_t owed_ = 0;
  std::size_t content_left_ = 0;
  bool in_line_ = false;
  bool line_end_due_ = false;
};

}  // namespace sluice::redis
