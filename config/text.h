// Small text helpers for reading files that people wrote, and for telling them what is wrong.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sluice::config {

std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);
// Not empty, and nothing but ASCII letters, digits and `punctuation`.
bool is_word(std::string_view text, std::string_view punctuation);

// `text` with control characters and broken UTF-8 escaped, so that it stays text in a terminal.
std::string printable(std::string_view text);
// The same with backslashes doubled, so that different bytes give different text.
std::string escaped(std::string_view bytes);
// The known word that `word` is probably a slip for.
std::optional<std::string_view> nearest_word(std::string_view word, std::span<const std::string_view> known);
// "did you mean ...?", or else a list of the choices.
std::string suggestion(std::string_view word, std::span<const std::string_view> known);

// Throws Error, naming the file and the cause.
std::string read_file(const std::string& path);

}  // namespace sluice::config
