#include "proxy/protocol/redis/request_parser.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>

#include "proxy/protocol/redis/length_line.h"
#include "proxy/protocol/redis/resp.h"

namespace sluice::redis {
namespace {

using ParseStatus = RequestParser::Status;

// Redis's own limits.
constexpr std::int64_t longest_word = std::int64_t{512} << 20;
constexpr std::size_t longest_inline = std::size_t{64} << 10;

ParseStatus protocol_error(Bytes& error, const std::string& what) {
  error = error_reply("ERR Protocol error: " + what).bytes;
  return ParseStatus::malformed;
}

bool is_blank(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

// Takes one character of a double-quoted word off `rest`, which starts just after a backslash.
char take_escaped(std::string_view& rest) {
  unsigned char code = 0;
  if (rest.size() >= 3 && rest[0] == 'x' &&
      std::from_chars(&rest[1], &rest[1] + 2, code, 16).ptr == &rest[1] + 2) {
    rest.remove_prefix(3);
    return static_cast<char>(code);
  }
  const char letter = rest.front();
  rest.remove_prefix(1);
  const std::size_t known = std::string_view("nrtba").find(letter);
  return known == std::string_view::npos ? letter : "\n\r\t\b\a"[known];
}

// Quotes as redis-cli does. None when they do not balance.
std::optional<std::string> take_inline_word(std::string_view& rest) {
  std::string word;
  char quote = 0;
  while (!rest.empty()) {
    const char byte = rest.front();
    rest.remove_prefix(1);
    if (quote == 0) {
      if (byte == ' ' || byte == '\t' || byte == '\r') return word;
      if (byte == '"' || byte == '\'') {
        quote = byte;
      } else {
        word += byte;
      }
    } else if (byte == quote) {
      return rest.empty() || is_blank(rest.front()) ? std::optional(word) : std::nullopt;
    } else if (byte == '\\' && !rest.empty() && (quote == '"' || rest.front() == '\'')) {
      word += take_escaped(rest);
    } else {
      word += byte;
    }
  }
  return quote == 0 ? std::optional(word) : std::nullopt;
}

}  // namespace

ParseStatus RequestParser::parse(pipeline::Input& input, std::size_t limit, Bytes& bytes,
                                 std::vector<std::string_view>& words) {
  words.clear();
  const bool resumed = words_left_ != 0 || skipping_;
  if (!resumed) {
    const std::string_view view = input.view();
    if (view.empty()) return Status::incomplete;
    if (view.front() != '*') return parse_inline(input, limit, bytes, words);
    const LengthLine count = read_length_line(view, 1);
    if (count.status == LengthLine::Status::incomplete) return Status::incomplete;
    if (count.status == LengthLine::Status::malformed || count.value > std::numeric_limits<int>::max()) {
      return protocol_error(bytes, "invalid multibulk length");
    }
    if (count.value <= 0) {
      input.drop(count.end);
      return Status::nothing;
    }
    scanned_ = count.end;
    words_left_ = static_cast<std::uint32_t>(count.value);
    skipping_ = count.value > most_words;
  }
  const Status status = scan_words(input, limit, bytes, resumed ? nullptr : &words);
  if (status != Status::command) return status;

  const char* origin = input.view().data();
  bytes = input.take(std::exchange(scanned_, 0));
  if (resumed) {
    const auto found = arguments_of(bytes);
    words.assign(found.begin(), found.end());
  } else {
    for (auto& word : words) word = {bytes.data() + (word.data() - origin), word.size()};
  }
  return Status::command;
}

ParseStatus RequestParser::scan_words(pipeline::Input& input, std::size_t limit, Bytes& error,
                                      std::vector<std::string_view>* words) {
  while (true) {
    if (skipping_) {
      const std::size_t dropped = std::min(bytes_to_skip_ += std::exchange(scanned_, 0), input.size());
      input.drop(dropped);
      bytes_to_skip_ -= dropped;
      if (bytes_to_skip_ != 0) return Status::incomplete;
    }
    if (words_left_ == 0) return std::exchange(skipping_, false) ? Status::too_large : Status::command;

    const std::string_view view = input.view();
    if (scanned_ == view.size()) return Status::incomplete;
    if (view[scanned_] != '$')
      return protocol_error(error, std::string("expected '$', got '") + view[scanned_] + "'");
    const LengthLine length = read_length_line(view, scanned_ + 1);
    if (length.status == LengthLine::Status::incomplete) return Status::incomplete;
    if (length.status == LengthLine::Status::malformed || length.value < 0 || length.value > longest_word) {
      return protocol_error(error, "invalid bulk length");
    }
    const auto size = static_cast<std::size_t>(length.value);
    const std::size_t end = length.end + size + 2;
    skipping_ = skipping_ || end > limit;
    if (!skipping_) {
      if (end > view.size()) {
        input.expect(end);
        return Status::incomplete;
      }
      // Some servers skip these two bytes unseen, and others close the connection, which would be shared.
      if (!is_line_end(&view[end - 2])) return protocol_error(error, "invalid CRLF in request");
      if (words != nullptr) words->emplace_back(view.data() + length.end, size);
    }
    scanned_ = end;
    --words_left_;
  }
}

ParseStatus RequestParser::parse_inline(pipeline::Input& input, std::size_t limit, Bytes& bytes,
                                        std::vector<std::string_view>& words) {
  const std::size_t end = input.view().find('\n', scanned_);
  if (std::min(end, input.size()) > std::min(limit, longest_inline)) {
    return protocol_error(bytes, "too big inline request");
  }
  scanned_ = end == std::string_view::npos ? input.size() : 0;
  if (end == std::string_view::npos) return Status::incomplete;
  std::string_view rest = input.view().substr(0, end);
  input.drop(end + 1);

  std::vector<std::string> unquoted;
  while (!rest.empty()) {
    if (is_blank(rest.front())) {
      rest.remove_prefix(1);
    } else if (auto word = take_inline_word(rest)) {
      unquoted.push_back(*std::move(word));
    } else {
      return protocol_error(bytes, "unbalanced quotes in request");
    }
  }
  if (unquoted.empty()) return Status::nothing;
  words.assign(unquoted.begin(), unquoted.end());
  bytes = encode_command(words);
  std::ranges::copy(arguments_of(bytes), words.begin());
  return Status::command;
}

}  // namespace sluice::redis
