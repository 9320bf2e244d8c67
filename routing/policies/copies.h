// A hot key's copies: what one looks like, and what the workers share about them.
//
// A copy is one plain value on another server, holding the replies to all the reads that have been made
// of the key, so that one removal voids them all. It starts as a header with a random id, which is the
// lease. Replies are appended with that id, and count only under the same header: a fill that a removal
// overtook leaves nothing that anyone will read.
#pragma once

#include <array>
#include <atomic>
#include <boost/endian/buffers.hpp>
#include <cstring>
#include <optional>
#include <string_view>

#include "routing/core/request.h"

namespace sluice::routing {

class Copy {
 public:
  static Bytes start(std::uint64_t id, Duration life) {
    Header header{};
    header.id = id;
    header.life_in_milliseconds = to_milliseconds(life);
    return Bytes::copy(bytes_of(header));
  }

  // None for a value that is no copy.
  static std::optional<Copy> read(Bytes value) {
    if (value.size() < sizeof(Header)) return std::nullopt;
    return Copy(std::move(value));
  }

  [[nodiscard]] Duration life() const {
    return std::chrono::milliseconds(header().life_in_milliseconds.value());
  }

  [[nodiscard]] std::optional<Reply> find(std::uint64_t signature) const {
    const std::uint64_t id = header().id.value();
    for (std::string_view rest = value_.view().substr(sizeof(Header)); rest.size() >= sizeof(Record);) {
      const auto record = struct_at<Record>(rest);
      const std::string_view reply = rest.substr(sizeof(Record), record.size.value());
      if (record.id.value() == id && record.signature.value() == signature &&
          reply.size() == record.size.value()) {
        return Reply{record.hit == 0 ? Outcome::miss : Outcome::hit, value_.slice(reply)};
      }
      rest.remove_prefix(sizeof(Record) + reply.size());
    }
    return std::nullopt;
  }

  // Every read fetches the whole copy, so only the first reply may be large.
  [[nodiscard]] bool has_room_for(std::size_t size) const {
    constexpr std::size_t largest_alone = 1000 * 1000;
    constexpr std::size_t largest_together = 32 * 1024;
    return value_.size() == sizeof(Header) ? size <= largest_alone : value_.size() + size <= largest_together;
  }

  // What to append.
  [[nodiscard]] Bytes record_of(std::uint64_t signature, const Reply& reply) const {
    Record record{.id = header().id, .hit = reply.outcome == Outcome::hit};
    record.signature = signature;
    record.size = static_cast<std::uint32_t>(reply.bytes.size());
    return Bytes::join({bytes_of(record), reply.bytes});
  }

 private:
  struct Header {
    boost::endian::little_uint64_buf_t id;
    boost::endian::little_int64_buf_t life_in_milliseconds;
  };
  struct Record {
    boost::endian::little_uint64_buf_t id;
    boost::endian::little_uint64_buf_t signature;
    boost::endian::little_uint32_buf_t size;
    std::uint8_t hit;
  };

  explicit Copy(Bytes value) : value_(std::move(value)) {}

  template <class Struct>
  static std::string_view bytes_of(const Struct& fields) {
    return {reinterpret_cast<const char*>(&fields), sizeof fields};
  }
  template <class Struct>
  static Struct struct_at(std::string_view bytes) {
    Struct fields{};
    std::memcpy(&fields, bytes.data(), sizeof fields);
    return fields;
  }
  [[nodiscard]] Header header() const { return struct_at<Header>(value_); }

  Bytes value_;
};

// Keys share stripes here, which can cause a needless removal or a read of the owner, but nothing wrong.
class CopyLedger {
 public:
  void add_reader(std::uint64_t key) { ++readers_[key % stripes]; }
  void remove_reader(std::uint64_t key) { --readers_[key % stripes]; }
  // Whether some worker may be reading the key's copies.
  [[nodiscard]] bool has_readers(std::uint64_t key) const { return readers_[key % stripes] != 0; }

  // The copy of this rank could not be removed, so it must not be read until it has expired.
  void distrust(std::uint64_t key, std::size_t rank, TimePoint until) {
    auto& slot = distrusted_until_[(key + rank) % stripes];
    for (TimePoint known = slot; known < until && !slot.compare_exchange_weak(known, until);) {
    }
  }
  [[nodiscard]] bool trusted(std::uint64_t key, std::size_t rank, TimePoint now) const {
    return now >= distrusted_until_[(key + rank) % stripes].load();
  }

 private:
  static constexpr std::size_t stripes = 8192;

  std::array<std::atomic<std::uint32_t>, stripes> readers_{};
  std::array<std::atomic<TimePoint>, stripes> distrusted_until_{};
};

}  // namespace sluice::routing
