#include "proxy/protocol/redis/key_by_key.h"

#include <algorithm>

#include "proxy/protocol/redis/resp.h"

namespace sluice::redis {

Bytes command_for_key(const Command& command, Arguments words, std::size_t position) {
  return command.step == 1 ? encode_command({command.name, words[position]})
                           : encode_command({command.name, words[position], words[position + 1]});
}

void merge_key_replies(BytesBuilder& out, std::string_view command,
                       std::span<const std::string_view> replies) {
  const auto error = std::ranges::find_if(replies, [](auto reply) { return reply.starts_with('-'); });
  if (error != replies.end()) {
    out << *error;
  } else if (replies.size() == 1 || command == "MSET") {
    out << replies.front();
  } else if (command == "MGET") {
    out << ArrayOf{replies.size()};
    for (const auto reply : replies) {
      Reader array(reply);
      array.enter();
      out << array.rest();
    }
  } else {
    std::int64_t total = 0;
    for (const auto reply : replies) total += Reader(reply).integer();
    out << Integer{total};
  }
}

}  // namespace sluice::redis
