#include "config/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <numeric>
#include <system_error>
#include <vector>

#include "config/load.h"

namespace sluice::config {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const auto replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

std::string upper_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

bool is_word(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           punctuation.find(letter) != std::string_view::npos;
  });
}

std::string printable(std::string_view text) {
  std::string spelt;
  for (const char byte : text) {
    // These are never part of UTF-8, and fmt 9 can take them for ASCII.
    const auto code = static_cast<unsigned char>(byte);
    spelt += code >= 0xf8 ? fmt::format("\\x{:x}", code) : std::string(1, byte);
  }
  const auto literal = fmt::format("{:?}", spelt);
  // Quotes and backslashes are harmless, so they stay as they were written.
  std::string result;
  for (std::size_t i = 1; i + 1 < literal.size(); ++i) {
    if (literal[i] == '\\' && (literal[i + 1] == '\\' || literal[i + 1] == '"')) ++i;
    result += literal[i];
  }
  return result;
}

std::string escaped(std::string_view bytes) {
  if (is_word(bytes, ":._-/")) return std::string(bytes);  // a scrape has many thousands of these
  return printable(boost::replace_all_copy(std::string(bytes), "\\", "\\\\"));
}

std::optional<std::string_view> nearest_word(std::string_view word, std::span<const std::string_view> known) {
  constexpr std::size_t longest_word = 128;
  const auto wanted = lower_case(word.substr(0, longest_word));
  std::optional<std::string_view> nearest;
  std::size_t least = std::clamp<std::size_t>(wanted.size() / 2, 1, 3) + 1;
  for (const auto candidate : known) {
    if (const auto distance = edit_distance(wanted, lower_case(candidate)); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> known) {
  constexpr std::size_t most_listed = 20;
  if (const auto nearest = nearest_word(word, known)) return fmt::format("did you mean \"{}\"?", *nearest);
  return fmt::format("use one of {}{}", fmt::join(known.first(std::min(known.size(), most_listed)), ", "),
                     known.size() > most_listed ? ", ..." : "");
}

std::string read_file(const std::string& path) {
  constexpr std::size_t largest_file = 16 * mebibyte;
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 16 * kibibyte> block{};
  while (file && text.size() <= largest_file) {
    file.read(block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (text.size() > largest_file) throw Error(printable(path) + ": the file is larger than 16MiB");
  if (!file.eof()) {
    const auto cause = std::generic_category().message(errno);
    throw Error(fmt::format("{}: cannot read the file: {}", printable(path), cause));
  }
  return text;
}

}  // namespace sluice::config
