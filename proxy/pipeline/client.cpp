#include "proxy/pipeline/client.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "config/load.h"
#include "proxy/pipeline/worker.h"
#include "routing/core/log.h"

namespace sluice::pipeline {
namespace {

using config::kibibyte;
using config::mebibyte;
using routing::Eviction;
using routing::Outcome;

// A reply cannot be refused once its request is on a shared connection. So a client may have only as
// many under way as fit its window, going by the size of its recent replies.
constexpr std::size_t wide_window = 4 * mebibyte;
constexpr std::size_t narrow_window = 256 * kibibyte;
constexpr std::size_t most_calls = 1024;
constexpr std::size_t first_reply_guess = wide_window / 16;

constexpr std::size_t read_ahead = 64 * kibibyte;
constexpr std::size_t room_before_login = 16 * kibibyte;
constexpr Duration time_to_log_in = 10s;
constexpr Duration longest_wait_for_batch = 1ms;
constexpr std::size_t worth_a_write = 64 * config::kibibyte;

// Comparing digests hides the length too.
bool same_secret(std::string_view left, std::string_view right) {
  const auto digest = [](std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data());
    return bytes;
  };
  return CRYPTO_memcmp(digest(left).data(), digest(right).data(), SHA256_DIGEST_LENGTH) == 0;
}

}  // namespace

Client::Client(Worker& worker, routing::ListenerRoutes& routes, std::unique_ptr<Stream> stream)
    : worker_(worker),
      loop_(worker.loop),
      protocol_(worker.protocol(routes.settings().protocol)),
      stream_(std::move(stream)),
      caller_{.id = ++worker.shared.last_client_id},
      expected_reply_size_(first_reply_guess),
      connected_at_(loop_.now()) {
  use_routes(routes);
  counters_->accepted.add();
  session_ = protocol_.make_session(*this);
  stream_->deliver_to(*this);
  stream_->await_readable();
}

Client::~Client() = default;

void Client::use_routes(routing::ListenerRoutes& routes) {
  const routing::Plan& plan = routes.router().plan();
  routes_ = &routes;
  generation_ = plan.generation;
  settings_ = {plan.table, &routes.settings()};
  authenticated_ = authenticated_ || !settings_->auth;
  if (caller_.gone) return;
  // A renamed listener has new counters.
  if (counters_) counters_->clients.subtract();
  counters_ = {routes.plan().counters, &(*routes.plan().counters)[worker_.index]};
  counters_->clients.add();
}

// A new table is a barrier: it is taken up only when no call follows the old one.
bool Client::follow_table() {
  if (hold_ && !routes_->router().retired()) return true;
  if (hold_ && unfinished_ != 0) return false;
  routing::Router& router = worker_.router();
  hold_ = {};
  if (generation_ == router.plan().generation) {
    hold_ = routing::Router::Hold(router);
    return true;
  }
  const config::Listener* successor = config::successor_of(*settings_, *router.plan().table);
  if (successor == nullptr || config::demands_more(*settings_, *successor)) {
    close_when_answered();
    return false;
  }
  hold_ = routing::Router::Hold(router);
  use_routes(*router.listener(successor->listen));
  session_->on_new_table();
  return true;
}

void Client::on_new_table() { loop_.defer(*this); }

void Client::begin_long_wait() {
  waiting_long_ = true;
  hold_ = {};
  loop_.defer(*this);
}

bool Client::end_long_wait() {
  waiting_long_ = false;
  return follow_table();
}

void Client::on_readable() {
  if (!wants_input()) return;
  if (const std::size_t growth = input_.growth(); !worker_.afford(growth) && growth != 0) {
    evict(Eviction::memory);
  }
  if (caller_.gone) return;  // making room may have closed this very client
  std::span<char> room = input_.prepare();
  if (!authenticated_) room = room.first(std::min(room.size(), room_before_login));
  const Transfer transfer = stream_->read(room);
  if (transfer.status == Transfer::Status::failed) return on_read_failed();
  input_.commit(transfer.bytes);
  if (transfer.status == Transfer::Status::ended) {
    input_ended_ = true;
    session_->on_input_ended();
    loop_.defer(*this);
  }
  starved_ = input_.empty() || (starved_ && transfer.bytes == 0);
  serve();
}

void Client::on_read_failed() {
  if (const Failure* failure = stream_->failure();
      failure != nullptr && failure->fault == routing::Fault::tls) {
    counters_->evictions.at(static_cast<std::size_t>(Eviction::tls)).add();
    if (worker_.may_warn())
      log::warn("client {} of listener {} {}", peer(), settings_->name, failure->reason);
  }
  close();
}

void Client::serve() {
  if (!starved_ && barrier_ == nullptr && !closing_ && !worker_.behind() && follow_table()) {
    const std::size_t window = !authenticated_ ? room_before_login
                               : worker_.memory_is_tight()
                                   ? narrow_window
                                   : std::min(wide_window, worker_.budget().per_client / 2);
    while (!starved_ && may_serve(window)) starved_ = !session_->serve_next(input_) || input_.empty();
    // With no call under way, nothing would come back to let the table go.
    if (unfinished_ == 0) hold_ = {};
  }
  if (closing_) input_.drop(input_.size());
  input_.settle();
  if (wants_input()) stream_->await_readable();
}

bool Client::may_serve(std::size_t window) const {
  if (barrier_ != nullptr || closing_ || calls_ >= most_calls) return false;
  const std::size_t under_way = calls_ == 0 ? 0 : calls_ * expected_reply_size_ + caller_.held_bytes;
  return under_way + output_.size() < window;
}

bool Client::wants_input() const {
  if (input_ended_) return false;
  if (starved_) return true;
  if (!authenticated_) return false;
  // A client may write a whole pipeline before it reads, and a blocked one must be seen to leave.
  const bool must_listen = write_blocked_ || waiting_long_;
  return input_.size() < (must_listen ? worker_.budget().per_client / 2 : read_ahead);
}

void Client::receive(routing::Request& request) {
  auto& call = static_cast<Call&>(request);
  count(call);
  if (caller_.gone) call.reply = {};
  const std::size_t size = call.reply.bytes.size();
  expected_reply_size_ = std::max(size, expected_reply_size_ - expected_reply_size_ / 4);
  call.charged_ += size;
  caller_.held_bytes += size;
  call.finished_ = true;
  --unfinished_;
  if (barrier_ == &call) barrier_ = nullptr;
  loop_.defer(*this);
}

void Client::count(const Call& call) {
  if (call.counters == nullptr) {
    counters_->local_requests.add();
    if (!call.reply.succeeded()) counters_->local_errors.add();
    return;
  }
  routing::RouteCounters& counters = *call.counters;
  counters.requests.add();
  switch (call.reply.outcome) {
    case Outcome::hit: counters.hits.add(call.counts_hit ? 1 : 0); break;
    case Outcome::miss: counters.misses.add(call.counts_hit ? 1 : 0); break;
    case Outcome::error: counters.errors.add(); break;
    case Outcome::unreached: counters.unreached.add(); break;
    case Outcome::unknown: counters.unanswered.add(); break;
  }
  if (call.patient) return;
  const Duration took = loop_.now() - call.started_;
  counters.latency.record(took);
  worker_.report_if_slow(call, took);
}

void Client::push(Bytes message) {
  if (closing_) return;
  Call& call = begin();
  call.charged_ += message.size();
  caller_.held_bytes += message.size();
  call.reply = {Outcome::hit, std::move(message)};
  call.finished_ = true;
  --unfinished_;
  loop_.defer(*this);
}

void Client::run_deferred() {
  if (barrier_is_due()) {
    present_finished();
    std::exchange(barrier_waiter_, nullptr).resume();
  }
  present_finished();
  if (!write_blocked_) write();
  if (over_budget()) evict(Eviction::memory);
  if (unfinished_ == (waiting_long_ ? 1 : 0) && !closing_ && generation_ != worker_.plan().generation)
    follow_table();
  if (!starved_) serve();
  if (unfinished_ == 0 || waiting_long_) hold_ = {};

  const bool nothing_more_to_serve = closing_ || (input_ended_ && starved_);
  if (calls_ == 0 && output_.empty() && nothing_more_to_serve) close();
  if (calls_ == 0 && caller_.gone) delete this;
}

void Client::present_finished() {
  while (first_ != nullptr && first_->finished_) {
    const std::unique_ptr<Call> call(std::exchange(first_, first_->later_));
    if (output_.empty()) batch_read_at_ = call->started_;
    if (!caller_.gone) session_->present(*call, output_);
    caller_.held_bytes -= call->charged_;
    --calls_;
  }
  // Behind a barrier there are only pushes. They go ahead of a long wait, and of a RESET that would end them.
  if ((waiting_long_ || barrier_is_due()) && first_ != last_) {
    last_->later_ = std::exchange(first_, first_->later_);
    last_ = last_->later_;
    last_->later_ = nullptr;
    present_finished();
  }
}

// Requests that were read together are answered together, as by one server. A pipeline over several servers
// would otherwise take a write, and wake its client, for each of them.
bool Client::rest_of_batch_is_coming() const {
  return first_ != nullptr && first_->started_ == batch_read_at_ && starved_ && barrier_ == nullptr &&
         output_.size() < worth_a_write;
}

void Client::on_timer() {
  batch_read_at_ = TimePoint::min();
  loop_.defer(*this);
}

void Client::write() {
  if (output_.empty()) return;
  if (rest_of_batch_is_coming()) {
    if (!timer_set()) loop_.set_timer(*this, loop_.now() + longest_wait_for_batch);
    return;
  }
  cancel_timer();
  const Transfer transfer = output_.write_to(*stream_);
  last_written_at_ = loop_.now();
  if (transfer.status == Transfer::Status::would_block) {
    write_blocked_ = true;
    stream_->await_writable();
  } else if (transfer.status != Transfer::Status::moved) {
    close();
  }
}

void Client::on_writable() {
  write_blocked_ = false;
  loop_.defer(*this);
}

bool Client::over_budget() const {
  const std::size_t held = held_bytes();
  if (held <= narrow_window) return false;
  const routing::Budget& budget = worker_.budget();
  return held > budget.per_client ||
         (write_blocked_ && held > budget.buffers / 8 && worker_.memory_is_tight());
}

void Client::check_limits() {
  const Duration dead_peer = worker_.plan().table->limits.dead_peer;
  if (over_budget()) {
    evict(Eviction::memory);
  } else if (!authenticated_ && loop_.now() - connected_at_ > std::min(time_to_log_in, dead_peer)) {
    evict(Eviction::unauthenticated);
  } else if (write_blocked_ && loop_.now() - last_written_at_ > dead_peer) {
    evict(Eviction::stuck);
  }
}

void Client::evict(Eviction reason) {
  if (caller_.gone) return;
  const auto index = static_cast<std::size_t>(reason);
  counters_->evictions.at(index).add();
  if (worker_.may_warn()) {
    log::warn("closed client {} of listener {} ({}), which held {} bytes", peer(), settings_->name,
              routing::eviction_names.at(index), held_bytes());
  }
  stream_->discard_unsent();
  close();
}

void Client::close_when_answered() {
  closing_ = input_ended_ = true;
  session_->on_input_ended();
  loop_.defer(*this);
}

void Client::close() {
  if (std::exchange(caller_.gone, true)) return;
  close_when_answered();
  stream_.reset();
  output_ = {};
  // The session may be in the middle of the input, so that is freed at the end of the turn.
  starved_ = false;
  write_blocked_ = false;
  for (Call* call = first_; call != nullptr; call = call->later_) {
    if (call->finished_) call->reply = {};
  }
  counters_->clients.subtract();
  --worker_.shared.clients;
}

bool Client::authenticate(std::string_view user, std::string_view password, std::string_view default_user) {
  if (!settings_->auth) return false;
  const config::Auth& auth = *settings_->auth;
  const std::string_view expected = auth.user.empty() ? default_user : auth.user;
  const bool user_matches = expected.empty() || same_secret(user, expected);
  const bool password_matches = same_secret(password, auth.password);
  if (user_matches && password_matches) return authenticated_ = true;
  counters_->auth_failures.add();
  return false;
}

void Client::forget_authentication() {
  // One that had not logged in gains no time by this.
  if (settings_->auth && std::exchange(authenticated_, false)) connected_at_ = loop_.now();
}

std::optional<routing::Reply> Client::refuse_merge(std::size_t bytes) const {
  if (worker_.afford(bytes)) return std::nullopt;
  return dialect().refusal("the reply does not fit in limits.memory");
}

std::size_t Client::request_limit() const {
  return authenticated_ ? worker_.budget().request_size : room_before_login;
}

}  // namespace sluice::pipeline
