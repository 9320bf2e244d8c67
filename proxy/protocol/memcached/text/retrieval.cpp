// get, gets, gat and gats. A reply holds only its VALUE blocks until it is presented, so that replies can
// be joined and taken apart without being rewritten.
#include "proxy/pipeline/split.h"
#include "proxy/pipeline/worker.h"
#include "proxy/protocol/memcached/text/session.h"
#include "routing/core/task.h"

namespace sluice::memcached {
namespace {

using pipeline::Split;
using KeyList = Vector<std::string_view>;

constexpr std::size_t usual_key_count = 64;

// A part with many keys becomes several commands, since a server takes a long `gat` for garbage.
void spell_parts(Split& split, const Retrieval& retrieval, const KeyList& keys, const Bytes& line) {
  struct Draft {
    BytesBuilder bytes;
    std::size_t line_start = 0;
  };
  Vector<std::optional<Draft>> drafts(split.parts().size());
  // Older servers hang up on any line but a `get` at half the length.
  const std::size_t longest = retrieval.expiry ? longest_forwarded_line / 2 : longest_forwarded_line;
  const std::size_t usual_key_size = line.size() / keys.size() + 2;
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const std::string_view key = keys[index];
    Split::Part& part = split.parts()[split.keys()[index].part];
    if (part.keys == 1) {
      retrieval.spell(key).move_into(part.request);
      part.request.key = line.slice(key);
      continue;
    }
    std::optional<Draft>& draft = drafts[split.keys()[index].part];
    if (!draft) {
      draft = Draft{BytesBuilder(part.keys * usual_key_size)};
      retrieval.write_opening(draft->bytes);
    } else if (draft->bytes.size() - draft->line_start + key.size() > longest) {
      draft->line_start = (draft->bytes << line_end).size();
      retrieval.write_opening(draft->bytes);
      ++part.request.replies;
    }
    draft->bytes << ' ' << key;
    if (++part.cursor == part.keys) {
      part.cursor = 0;
      part.request.bytes = (draft->bytes << line_end).finish();
      set_form(part.request, Form::values);
    }
  }
}

// The next block of a part's reply if it is `key`'s, and otherwise nothing: a miss leaves no trace.
std::string_view take_block(Split::Part& part, std::string_view key) {
  std::string_view rest = part.request.reply.bytes.view().substr(part.cursor);
  for (; opens_with(rest, end_of_values); part.cursor += end_of_values.size())
    rest.remove_prefix(end_of_values.size());
  const auto header = parse_value_header(rest, key);
  if (!header) return {};
  part.cursor += header->block_size();
  return rest.substr(0, header->block_size());
}

routing::Reply join_blocks(Split& split, const KeyList& keys, bool counts_hits) {
  BytesBuilder blocks(split.reply_bytes());
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const Split::Key& place = split.keys()[index];
    const std::string_view block = take_block(split.parts()[place.part], keys[index]);
    if (counts_hits) place.count(!block.empty());
    blocks << block;
  }
  const auto outcome = blocks.size() == 0 ? routing::Outcome::miss : routing::Outcome::hit;
  return {outcome, blocks.finish()};
}

// `keys` lie in `call.bytes`.
Job retrieve_many(pipeline::Client& client, pipeline::Call& call, Retrieval retrieval, KeyList keys) {
  std::optional<routing::Reply> reply;
  {
    Split split(client, call, keys.size());
    if (std::ranges::all_of(keys, [&split](std::string_view key) { return split.add(key); })) {
      spell_parts(split, retrieval, keys, call.bytes);
      co_await split.run();
    }
    reply = split.failure();
    if (!reply) reply = join_blocks(split, keys, !call.writes());
  }
  call.complete(*std::move(reply));
}

}  // namespace

bool TextSession::serve_retrieval(Line& line, bool with_token, bool touches) {
  Retrieval retrieval{.with_token = with_token};
  std::string_view key = line.arguments.next();
  if (key.empty()) return answer(line, unknown_command);
  if (touches) {
    retrieval.expiry = client_number<std::int32_t>(key);
    if (!retrieval.expiry) return answer(line, bad_expiry);
    key = line.arguments.next();
    if (key.empty()) return answer(line, end_of_values);
  }

  if (line.arguments.rest().empty() && key.size() <= longest_key) {
    const std::size_t exact_size = (with_token ? sizeof("gets") : sizeof("get")) + key.size();
    const bool exact = !touches && line.tidy() && line.text.size() == exact_size;
    forward(line, exact ? retrieval.of_one_key({}) : retrieval.spell(key), key, add_end);
    return true;
  }

  Bytes kept = line.input.keep(line.whole);
  Words words(kept.view().substr(key.data() - line.whole.data(), line.text.end() - key.begin()));
  KeyList keys;
  keys.reserve(usual_key_count);
  for (key = words.next(); !key.empty(); key = words.next()) {
    if (key.size() > longest_key) return answer(line, bad_format);
    if (keys.size() == keys.capacity() &&
        !client_.worker().afford(2 * keys.size() * sizeof(std::string_view))) {
      return answer(line, proxy_error("too many keys in one command for limits.memory"));
    }
    keys.push_back(key);
  }
  line.input.drop(line.whole.size());
  pipeline::Call& call = client_.begin(std::move(kept));
  call.kind = touches ? routing::Kind::update : routing::Kind::read;
  call.style = add_end;
  retrieve_many(client_, call, retrieval, std::move(keys));
  return true;
}

}  // namespace sluice::memcached
