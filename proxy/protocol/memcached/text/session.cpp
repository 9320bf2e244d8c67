// Cuts a text client's input into commands, and presents their replies.
#include "proxy/protocol/memcached/text/session.h"

#include "proxy/protocol/memcached/calls.h"

namespace sluice::memcached {

using routing::Outcome;

bool TextSession::serve_next(pipeline::Input& input) {
  if (skipping_ != 0 && !discard(input, skipping_)) return false;
  if (input.size() < awaited_) return false;
  const std::size_t newline = input.view().find('\n', searched_);
  if (newline == std::string_view::npos) return await_line(input);
  searched_ = awaited_ = 0;
  if (skipping_line_) {
    skipping_line_ = false;
    input.drop(newline + 1);
    return true;
  }

  std::string_view text = input.view().substr(0, newline);
  if (text.ends_with('\r')) text.remove_suffix(1);
  text = text.substr(0, text.find('\0'));
  Words words(text);
  const std::string_view verb = words.next();
  Line line{input, input.view().substr(0, newline + 1), text, verb, words};
  return client_.authenticated() ? dispatch(line) : serve_login(line);
}

bool TextSession::await_line(pipeline::Input& input) {
  if (!skipping_line_ && input.size() > longest_line) {
    const std::string_view verb = Words(input.view().substr(0, longest_line)).next();
    const bool lists_keys = verb == "get" || verb == "gets" || verb == "gat" || verb == "gats";
    if (!lists_keys || !client_.authenticated()) {
      client_.close_when_answered();
      skipping_line_ = true;
    } else if (input.size() > client_.request_limit()) {
      client_.begin().complete(proxy_error("the command is longer than limits.request_size"));
      skipping_line_ = true;
    }
  }
  if (skipping_line_) input.drop(input.size());
  searched_ = input.size();
  return false;
}

bool TextSession::dispatch(Line& line) {
  const std::string_view verb = line.verb;
  if (verb == "get") return serve_retrieval(line, false, false);
  if (verb == "set") return serve_storage(line, Storage::Mode::set, false);
  if (verb.size() == 2 && verb.front() == 'm') return serve_meta(line);
  if (verb == "gets") return serve_retrieval(line, true, false);
  if (verb == "delete") return serve_delete(line);
  if (verb == "cas") return serve_storage(line, Storage::Mode::set, true);
  if (const auto mode = storage_mode(verb)) return serve_storage(line, *mode, false);
  if (verb == "incr" || verb == "decr" || verb == "touch") return serve_touch_or_count(line);
  if (verb == "gat" || verb == "gats") return serve_retrieval(line, verb == "gats", true);
  if (verb == "bget") return serve_retrieval(line, false, false);
  return serve_keyless(line);
}

bool TextSession::answer(Line& line, std::string_view literal, std::uint32_t style) {
  const bool refused = literal.find("ERROR") != std::string_view::npos;
  return answer(line, {refused ? Outcome::error : Outcome::hit, Bytes::literal(literal)}, style);
}

bool TextSession::answer(Line& line, routing::Reply reply, std::uint32_t style) {
  line.input.drop(line.whole.size());
  pipeline::Call& call = client_.begin();
  call.style = style;
  call.complete(std::move(reply));
  return true;
}

// `replaced_key` is empty unless a server would delete the old value on finding the new one too large.
TextSession::Body TextSession::read_body(Line& line, std::size_t size, std::string_view replaced_key,
                                         std::uint32_t style) {
  const std::size_t total = line.whole.size() + size + line_end.size();
  if (total > client_.request_limit()) {
    if (replaced_key.empty()) {
      answer(line, too_large, style);
    } else {
      forward(line, spell_removal(replaced_key), replaced_key, style | oversized);
    }
    skipping_ = size + line_end.size();
    return {Body::Status::answered};
  }
  if (line.input.size() < total) {
    awaited_ = total;
    line.input.expect(total);
    return {Body::Status::awaited};
  }
  const std::string_view body = line.input.view().substr(line.whole.size(), size + line_end.size());
  if (body.ends_with(line_end)) return {Body::Status::whole, body.substr(0, size)};
  answer(line, "CLIENT_ERROR bad data chunk\r\n", style);
  skipping_ = body.size();
  return {Body::Status::answered};
}

// A command with no bytes stands for the client's own, and `key` then lies within the line.
void TextSession::forward(Line& line, Command&& command, std::string_view key, std::uint32_t style,
                          std::size_t body_size) {
  const std::size_t size = line.whole.size() + body_size;
  Bytes kept_key;
  if (command.bytes.empty()) {
    command.bytes = line.input.take(size);
    kept_key = command.bytes.slice({command.bytes.data() + (key.data() - line.whole.data()), key.size()});
  } else {
    kept_key = keep_key(command.bytes, key);
    line.input.drop(size);
  }
  route_command(client_, std::move(command), std::move(kept_key), style);
}

void TextSession::present(pipeline::Call& call, pipeline::Output& output) {
  const routing::Reply& reply = call.reply;
  const bool was_oversized = (call.style & oversized) != 0;
  const Style hiding = !reply.succeeded() || was_oversized ? hide_error
                       : reply.outcome == Outcome::hit     ? hide_hit
                                                           : hide_miss;
  const bool hidden = (call.style & hiding) != 0;
  if ((call.style & restore_opaque) != 0) return present_with_opaque(call, output, hidden);
  if (hidden) return;
  if (was_oversized && reply.succeeded()) return output.append(too_large);
  output.append(reply.bytes);
  if ((call.style & add_end) != 0 && reply.succeeded()) output.append(end_of_values);
}

void TextSession::present_with_opaque(const pipeline::Call& call, pipeline::Output& output, bool hidden) {
  const Bytes opaque = std::move(opaques_[next_opaque_++]);
  if (2 * next_opaque_ >= opaques_.size()) {
    opaques_.erase(opaques_.begin(), opaques_.begin() + static_cast<std::ptrdiff_t>(next_opaque_));
    next_opaque_ = 0;
    if (opaques_.empty()) opaques_.shrink_to_fit();
  }
  if (hidden) return;
  const Bytes& reply = call.reply.bytes;
  const std::string_view stand_in = Words(first_line(reply)).find("O");
  if (!call.reply.succeeded() || stand_in.empty()) return output.append(reply);
  output.append(std::string_view(reply.data(), stand_in.data()));
  output.append(opaque);
  output.append(reply.slice({stand_in.end(), reply.view().end()}));
}

}  // namespace sluice::memcached
