#include "proxy/protocol/redis/codec.h"

#include <atomic>
#include <string>

#include "proxy/protocol/redis/resp.h"
#include "routing/core/log.h"

namespace sluice::redis {
namespace {

using pipeline::Greeting;
using routing::Outcome;

constexpr std::uint32_t most_merged_keys = 512;

Outcome outcome_of(std::string_view reply, Form form) {
  switch (reply.front()) {
    case '$': return reply[1] == '-' ? Outcome::miss : Outcome::hit;
    case '*':
    case '%':
    case '~': return reply[1] == '-' || reply[1] == '0' ? Outcome::miss : Outcome::hit;
    case '_': return Outcome::miss;
    case ':':
      return (form == Form::count && reply[1] == '0') || (form == Form::lifetime && reply.starts_with(":-2"))
                 ? Outcome::miss
                 : Outcome::hit;
    // Matched in full, so that a script's own error is not taken for the server's state.
    case '-':
    case '!':
      if (form == Form::restore && reply.starts_with("-BUSYKEY ")) return Outcome::miss;
      return reply.starts_with("-LOADING ") && reply.ends_with(" is loading the dataset in memory\r\n")
                 ? Outcome::unreached
                 : Outcome::error;
    default: return Outcome::hit;
  }
}

// "ID ADDRESS", from the line that CLIENT INFO gives. The address guards against an id that a restarted
// server has given to somebody else.
std::string connection_name(std::string_view info) {
  const auto field = [info](std::string_view label) {
    const std::size_t start = info.find(label);
    if (start == std::string_view::npos) return std::string();
    const std::string_view rest = info.substr(start + label.size());
    return std::string(rest.substr(0, rest.find(' ')));
  };
  return field("id=") + ' ' + field(" addr=");
}

}  // namespace

Greeting Codec::greet(const routing::Reply* previous) {
  return previous == nullptr ? ask_greeting() : judge_greeting(previous->bytes);
}

Greeting Codec::ask_greeting() {
  BytesBuilder commands;
  const auto add = [&](Step step, std::initializer_list<std::string_view> words) {
    steps_.push_back(step);
    commands << encode_command(words).view();
  };
  if (const auto& auth = settings_.auth; !auth) {
    add(Step::check_login, {"PING"});
  } else if (auth->user.empty()) {
    add(Step::log_in, {"AUTH", auth->password});
  } else {
    add(Step::log_in, {"AUTH", auth->user, auth->password});
  }
  const routing::Lane lane = settings_.lane;
  if (lane.resp3) add(Step::switch_protocol, {"HELLO", "3"});
  if (lane.database != 0) add(Step::select, {"SELECT", std::to_string(lane.database)});
  if (lane.replica && settings_.cluster) add(Step::read_only, {"READONLY"});
  if (lane.tracked) add(Step::track, {"CLIENT", "TRACKING", "ON"});
  if (settings_.identify) add(Step::identify, {"CLIENT", "INFO"});
  add(Step::echo, {"ECHO", ""});
  return {Greeting::Status::ask,
          {.bytes = commands.finish(), .replies = static_cast<std::uint32_t>(steps_.size())}};
}

Greeting Codec::judge_greeting(std::string_view replies) {
  Reader reader(replies);
  Greeting result;
  for (const Step step : steps_) {
    Reader reply(reader.value());
    const bool refused = reply.type() == '-';
    const std::string_view text = reply.text();
    if (step == Step::identify && !refused) result.text = connection_name(text);
    // Any other refusal comes from a state that will pass.
    if (step == Step::echo)
      may_echo_ = !text.starts_with("NOPERM ") && !text.starts_with("ERR unknown command");
    if (!refused) continue;
    // Only the code is repeated: the rest of an error about AUTH may quote the password.
    const std::string code = log::printable(text.substr(0, text.find(' ')), 16);
    if (step == Step::log_in) return {Greeting::Status::denied, {}, "refused the pool's auth (" + code + ")"};
    if (code == "NOAUTH") return {Greeting::Status::denied, {}, "needs a password; set auth on the pool"};
    if (step == Step::switch_protocol || step == Step::select) {
      const bool no_database = text.starts_with("ERR DB index is out of range");
      return {no_database ? Greeting::Status::no_database : Greeting::Status::unsupported,
              {},
              std::string(lane_refusal) + log::printable(text)};
    }
  }
  return result;
}

bool Codec::is_marked(const routing::Request& request) const {
  return form_of(request) >= Form::lua && may_echo_;
}

void Codec::mark(pipeline::Output& output) {
  if (may_echo_) return markers_.write_next(output);
  static std::atomic_flag warned;
  if (warned.test_and_set()) return;
  log::warn("a server refuses ECHO, so the replies to scripts go unchecked; give the pool's user the right");
}

void Codec::encode(pipeline::RequestQueue& unsent, pipeline::RequestQueue& sent, pipeline::Output& output) {
  routing::Request& first = *unsent.front();
  if (form_of(first) != Form::element) {
    output.append(first.bytes);
    if (form_of(first) >= Form::lua) mark(output);
    return sent.push(unsent.pop());
  }
  // In a Cluster, keys of different slots cannot share a command. Nor can different clients' keys, since an
  // ACL that forbids one key refuses them all.
  std::uint32_t keys = 1;
  for (const auto* next = first.next; next != nullptr && form_of(*next) == Form::element; next = next->next) {
    if (settings_.cluster || next->caller != first.caller || keys == most_merged_keys) break;
    ++keys;
  }
  first.replies = keys;
  BytesBuilder head;
  output.append((head << ArrayOf{keys + 1U} << Bulk{"MGET"}).finish());
  for (; keys != 0; --keys) {
    output.append(unsent.front()->bytes.view().substr(element_prefix.size()));
    sent.push(unsent.pop());
  }
}

// Works out what the next frame is. `reply` means that there is one to scan.
Codec::Decoded Codec::begin_frame(pipeline::Input& input, routing::Request* oldest) {
  const std::string_view view = input.view();
  if (view.empty()) return Decoded::incomplete;
  stage_ = Stage::reply;
  framer_.start(1);
  if (view.front() == '>') {
    stage_ = Stage::push;
  } else if (oldest == nullptr) {
    return Decoded::garbage;
  } else if (form_of(*oldest) != Form::element) {
    framer_.start(oldest->replies);
  } else if (elements_left_ == 0 && view.front() != '*') {
    elements_left_ = oldest->replies;
    stage_ = Stage::merged_error;
  } else if (elements_left_ == 0) {
    stage_ = Stage::between;
    const LengthLine count = read_length_line(view, 1);
    if (count.status == LengthLine::Status::incomplete) return Decoded::incomplete;
    if (count.status == LengthLine::Status::malformed || count.value != oldest->replies)
      return Decoded::garbage;
    input.drop(count.end);
    elements_left_ = oldest->replies;
    stage_ = Stage::reply;
  }
  return Decoded::reply;
}

Codec::Decoded Codec::decode(pipeline::Input& input, routing::Request* oldest, Bytes& push) {
  if (!changed_keys_.empty()) return next_change(push);
  if (!merged_error_.bytes.empty()) {
    oldest->reply = --elements_left_ == 0 ? std::exchange(merged_error_, {}) : merged_error_;
    return Decoded::reply;
  }
  if (stage_ == Stage::between) {
    if (const Decoded begun = begin_frame(input, oldest); begun != Decoded::reply) return begun;
  } else if (stage_ == Stage::marker) {
    return take_marker(input, *oldest);
  } else if (stage_ == Stage::out_of_step) {
    return Decoded::garbage;
  }
  const ReplyFramer::Status status = framer_.scan(input.view());
  if (status == ReplyFramer::Status::malformed) return Decoded::garbage;
  skipping_ = skipping_ || framer_.known_size() > settings_.reply_limit;
  if (status == ReplyFramer::Status::incomplete && !skipping_) {
    input.expect(framer_.known_size());
    return Decoded::incomplete;
  }
  Bytes frame = skipping_ ? Bytes() : input.keep(input.view().substr(0, framer_.scanned()));
  input.drop(framer_.scanned());
  framer_.forget_scanned();
  if (status == ReplyFramer::Status::incomplete) return Decoded::incomplete;

  const Stage finished = std::exchange(stage_, Stage::between);
  const bool skipped = std::exchange(skipping_, false);
  if (finished != Stage::push && frame.view().starts_with('-')) [[unlikely]]
    warn_of_set_up(frame, finished == Stage::dropped_replies || oldest->caller == nullptr);
  if (finished == Stage::dropped_replies) return end_reply(input, *oldest);
  // A lost message must be noticed, and closing the connection is the only way to say so.
  if (finished == Stage::push)
    return skipped ? Decoded::garbage : classify_push(std::move(frame), oldest, push);
  if (skipped)
    frame = proxy_error("the reply is larger than limits.request_size or limits.memory allows").bytes;
  oldest->reply.outcome = outcome_of(frame, form_of(*oldest));
  oldest->reply.bytes = std::move(frame);
  if (finished == Stage::merged_error) {
    if (oldest->reply.succeeded()) return Decoded::garbage;
    if (elements_left_ > 1) merged_error_ = oldest->reply;
  }
  if (elements_left_ != 0) --elements_left_;
  if (oldest->dropped_replies == 0) return end_reply(input, *oldest);
  stage_ = Stage::dropped_replies;
  framer_.start(oldest->dropped_replies);
  return decode(input, oldest, push);
}

// These refusals mean that the table and the server disagree, and no client's error would say so.
void Codec::warn_of_set_up(std::string_view reply, bool own_command) {
  if (warned_) return;
  if (own_command && reply.starts_with("-NOPERM ")) {
    warned_ = true;
    log::warn(
        "a server refuses a command that the proxy sends for a policy; give the pool's user the right: {}",
        log::printable(Reader(reply).text()));
  } else if (!settings_.cluster && reply.starts_with("-MOVED ")) {
    warned_ = true;
    log::warn("a server answers MOVED, so it is a Cluster's node; list it under the pool's `cluster`");
  }
}

Codec::Decoded Codec::end_reply(pipeline::Input& input, const routing::Request& oldest) {
  return is_marked(oldest) ? take_marker(input, oldest) : Decoded::reply;
}

// Without its marker a reply is still the request's own, be it BUSY or an error's first line, unless it has
// run on. Nothing after it can be trusted.
Codec::Decoded Codec::take_marker(pipeline::Input& input, const routing::Request& oldest) {
  const ScriptMarkers::Status status = markers_.take_next(input);
  if (status == ScriptMarkers::Status::missing) {
    stage_ = Stage::out_of_step;
    return ScriptMarkers::appears_in(oldest.reply.bytes) ? Decoded::garbage : Decoded::reply;
  }
  const bool taken = status == ScriptMarkers::Status::taken;
  stage_ = taken ? Stage::between : Stage::marker;
  return taken ? Decoded::reply : Decoded::incomplete;
}

Codec::Decoded Codec::classify_push(Bytes frame, routing::Request* oldest, Bytes& push) {
  Reader reader(frame);
  reader.enter();
  const std::string_view kind = reader.text();
  if (kind == "invalidate") {
    if (reader.enter() == 0) return Decoded::flushed;
    changed_keys_ = frame.slice(reader.rest());
    return next_change(push);
  }
  const bool awaited = oldest != nullptr && form_of(*oldest) == Form::subscription;
  // A Cluster node ends a sharded subscription unasked when the channel's slot leaves it.
  const bool evicted =
      kind == "sunsubscribe" && !(awaited && arguments_of(oldest->bytes).front() == "SUNSUBSCRIBE" &&
                                  arguments_of(oldest->bytes).back() == reader.text());
  if (kind.ends_with("subscribe") && !evicted) {
    if (!awaited) return Decoded::garbage;
    oldest->reply = {Outcome::hit, std::move(frame)};
    return Decoded::reply;
  }
  push = std::move(frame);
  return Decoded::push;
}

Codec::Decoded Codec::next_change(Bytes& push) {
  Reader reader(changed_keys_);
  push = changed_keys_.slice(reader.text());
  changed_keys_ = reader.done() ? Bytes() : changed_keys_.slice(reader.rest());
  return Decoded::changed;
}

}  // namespace sluice::redis
