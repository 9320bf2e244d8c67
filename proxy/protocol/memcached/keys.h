// How a key of any bytes is written in a text command.
#pragma once

#include <optional>
#include <string_view>

#include "routing/core/bytes.h"

namespace sluice::memcached {

// Whether a classic command can carry the key as it is.
bool is_plain_key(std::string_view key);

// As lenient as a server, since both must arrive at the same key. None when a server would refuse it.
std::optional<Bytes> decode_base64_key(std::string_view word);

Bytes sibling_name(std::string_view purpose, std::string_view key);

// A key as it is, or else in base64 for a meta command. The few binary keys that are too long for that
// are stored under a reserved name made from their digest.
class WireKey {
 public:
  explicit WireKey(std::string_view key);

  [[nodiscard]] std::string_view word() const { return word_; }
  [[nodiscard]] bool plain() const { return plain_; }
  // To be added to a meta command's flags.
  [[nodiscard]] std::string_view flag() const { return plain_ ? "" : " b"; }

 private:
  Bytes respelt_;
  std::string_view word_;
  bool plain_ = true;
};

}  // namespace sluice::memcached
