// The flags of one meta command, checked as a server checks them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "proxy/protocol/memcached/syntax.h"

namespace sluice::memcached {

// A set of flags, which are all letters.
class FlagSet {
 public:
  constexpr FlagSet() = default;
  consteval FlagSet(const char* letters) {
    for (; *letters != '\0'; ++letters) add(*letters);
  }

  constexpr void add(char letter) { bits_ |= bit(letter); }
  [[nodiscard]] constexpr bool has(char letter) const { return (bits_ & bit(letter)) != 0; }
  [[nodiscard]] constexpr bool has_any(FlagSet others) const { return (bits_ & others.bits_) != 0; }

 private:
  static constexpr std::uint64_t bit(char letter) {
    return letter >= 'A' && letter <= 'z' ? std::uint64_t{1} << (letter - 'A') : 0;
  }

  std::uint64_t bits_ = 0;
};

class MetaFlags : public FlagSet {
 public:
  MetaFlags(std::string_view key, Words flags);

  std::size_t count = 0;
  std::string_view error;   // the server's line, if it would refuse them
  std::string_view opaque;  // with its letter
  char mode = 0;
  Bytes decoded_key;  // with the flag `b`

  [[nodiscard]] bool opaque_too_long() const { return opaque.size() > 32; }

 private:
  void read(std::string_view key, std::string_view flag);
};

}  // namespace sluice::memcached
