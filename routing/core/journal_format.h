// The bytes of a stored journal. docs/failures.md describes them.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "routing/core/journal.h"

namespace sluice::routing::journal_format {

inline constexpr std::string_view header = "sluice journal 1\n";

std::string encode(const JournalKey& key);

// Hands over each key, and returns how much of `content` is whole; the rest is a torn tail. Throws
// std::runtime_error for another format, or for damage before the tail, where keys would be lost.
std::size_t decode(std::string_view content, const std::function<void(JournalKey)>& take);

}  // namespace sluice::routing::journal_format
