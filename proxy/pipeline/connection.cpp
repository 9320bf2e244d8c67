#include "proxy/pipeline/connection.h"

#include <algorithm>

#include "proxy/pipeline/backend.h"
#include "proxy/pipeline/worker.h"

namespace sluice::pipeline {
namespace {

using routing::Fault;
using routing::Outcome;
using routing::Request;

// Requests beyond this stay unsent, and so can still go elsewhere if the server fails.
constexpr std::size_t most_output = 256 * config::kibibyte;
constexpr std::size_t backlog_worth_refusing = config::mebibyte;
// A large reply that moves at least this much per time-out is not late.
constexpr std::size_t progress_step = 64 * config::kibibyte;

std::size_t weight_of(const Request& request) { return request.bytes.size() + sizeof(Request); }

// A server that disagrees with its pool about TLS or the protocol does not say so: it hangs up, babbles or
// waits.
std::string_view tls_advice(Fault fault, bool uses_tls, bool connecting) {
  if (uses_tls)
    return connecting && fault == Fault::timeout
               ? " before TLS was set up; check that it is up and speaks TLS"
               : "";
  return fault == Fault::closed || fault == Fault::garbage
             ? "; check the pool's `protocol`, and if it expects TLS, give the pool `tls`"
             : "";
}

// While the server worked, whatever its requests point to has left the processor's cache.
void prefetch_for(const Request& upcoming) {
  constexpr std::size_t two_lines = 128;
  memory::prefetch(upcoming.next);
  __builtin_prefetch(upcoming.bytes.data());
  if (upcoming.ticket == nullptr) return;
  memory::prefetch(upcoming.ticket, two_lines);
  memory::prefetch(upcoming.receiver, two_lines);
}

}  // namespace

Connection::Connection(Backend& backend, routing::Lane lane, std::shared_ptr<Backend> owner,
                       routing::PushListener* listener)
    : backend_(backend),
      worker_(backend.worker()),
      loop_(worker_.loop),
      counters_(backend.state().counters[worker_.index]),
      lane_(lane),
      owner_(std::move(owner)),
      listener_(listener) {}

Connection::~Connection() {
  if (stream_) counters_.connections.subtract();
}

void Connection::send(Request& request) {
  if (queued_bytes_ > backlog_worth_refusing && worker_.memory_is_tight()) {
    return request.complete(backend_.failure("has too long a backlog for limits.memory", Outcome::unreached));
  }
  if (loop_.stopping()) return request.complete(backend_.failure("was not asked: stopping", Outcome::error));
  request.queued_at = loop_.now();
  queued_bytes_ += weight_of(request);
  counters_.queued.add();
  unsent_.push(request);
  loop_.defer(*this);
}

void Connection::finish(Request& request) {
  queued_bytes_ -= weight_of(request);
  counters_.queued.subtract();
  request.complete();
}

void Connection::run_deferred() {
  if (abandoned_) {
    delete this;
    return;
  }
  if (renewing_ && sent_.empty() && state_ == State::ready) close();
  if (state_ == State::closed && !unsent_.empty()) connect();
  if (!write_blocked_) write();
  if (!timer_set() && deadline() != TimePoint::max()) loop_.set_timer(*this, deadline());
}

void Connection::connect() {
  state_ = State::connecting;
  database_missing_ = false;
  codec_ = backend_.make_codec(lane_);
  stream_ = backend_.connect(*this);
  counters_.connections.add();
}

void Connection::on_writable() {
  if (state_ == State::connecting) {
    if (const Failure* failure = stream_->failure()) return fail(*failure);
    state_ = State::greeting;
    stream_->await_readable();
    return greet(nullptr);
  }
  // The server has made room, so it is at work.
  progress_at_ = loop_.now();
  write_blocked_ = false;
  loop_.defer(*this);
}

void Connection::greet(const routing::Reply* previous) {
  Greeting step = codec_->greet(previous);
  loop_.defer(*this);
  database_missing_ = step.status == Greeting::Status::no_database;
  switch (step.status) {
    case Greeting::Status::ask: {
      greeting_ = std::move(step.request);
      RequestQueue asked;
      RequestQueue written;
      asked.push(greeting_);
      return codec_->encode(asked, written, output_);
    }
    case Greeting::Status::ready:
      name_ = std::move(step.text);
      state_ = State::ready;
      return;
    case Greeting::Status::denied: return fail({Fault::auth, step.text});
    case Greeting::Status::no_database:
    case Greeting::Status::unsupported: return fail_requests(step.text, Outcome::error);
  }
}

void Connection::write() {
  while (true) {
    while (state_ == State::ready && !renewing_ && !unsent_.empty() && output_.size() < most_output) {
      codec_->encode(unsent_, sent_, output_);
    }
    if (output_.empty()) break;
    const Transfer transfer = output_.write_to(*stream_);
    if (transfer.status == Transfer::Status::moved) continue;
    write_blocked_ = true;
    // After a failure the reading side closes, once it has any error that the server sent as it left.
    if (transfer.status == Transfer::Status::would_block) stream_->await_writable();
    return;
  }
  if (hanging_up_ && state_ == State::ready) stream_->finish_writing();
}

void Connection::on_readable() {
  if (const std::size_t growth = input_.growth(); !worker_.afford(growth) && growth != 0 && stream_) {
    codec_->skip_reply();
    if (!decode()) return;
  }
  if (!stream_) return;  // making room closed the client that this connection served
  const Transfer transfer = stream_->read(input_.prepare());
  if (transfer.status == Transfer::Status::ended) return fail({Fault::closed, "closed the connection"});
  if (transfer.status == Transfer::Status::failed) return fail(*stream_->failure());
  input_.commit(transfer.bytes);
  bytes_since_progress_ += transfer.bytes;
  if (bytes_since_progress_ >= progress_step && !sent_.empty()) {
    bytes_since_progress_ = 0;
    progress_at_ = loop_.now();
  }
  if (!decode()) return;
  input_.settle();
  stream_->await_readable();
}

// False when the connection has closed.
bool Connection::decode() {
  bool replied = false;
  bool loading = false;
  Bytes push;
  // There may be more with no input left: one frame can answer several requests, or name several keys.
  while (state_ != State::closed) {
    Request* oldest = state_ == State::greeting ? &greeting_ : sent_.front();
    if (oldest != nullptr && oldest->next != nullptr) prefetch_for(*oldest->next);
    const Codec::Decoded decoded = codec_->decode(input_, oldest, push);
    if (decoded == Codec::Decoded::incomplete) break;
    if (decoded == Codec::Decoded::reply && state_ == State::ready) {
      replied = true;
      loading = loading || oldest->reply.outcome == Outcome::unreached;
      counters_.latency.record(loop_.now() - oldest->queued_at);
      finish(sent_.pop());
    } else if (decoded == Codec::Decoded::reply) {
      const routing::Reply reply = std::move(greeting_.reply);
      greet(&reply);
    } else if (decoded == Codec::Decoded::again) {
      unsent_.push(sent_.pop());
      loop_.defer(*this);
    } else if (decoded == Codec::Decoded::push) {
      if (listener_ != nullptr) listener_->on_push(std::move(push));
    } else if (decoded == Codec::Decoded::changed) {
      worker_.shared.versions.raise(routing::hash_key(push));
    } else if (decoded == Codec::Decoded::flushed) {
      worker_.shared.versions.raise_all();
    } else {
      fail({Fault::garbage, "sent something that is not a reply"});
    }
  }
  if (loading) {
    backend_.on_failure({Fault::loading, "is loading its data"});
  } else if (replied) {
    backend_.on_answer();
  }
  if (replied && state_ == State::ready) {
    answered_ = true;
    progress_at_ = loop_.now();
    bytes_since_progress_ = 0;
    if (renewing_) loop_.defer(*this);
  }
  return state_ != State::closed;
}

TimePoint Connection::deadline() const {
  const Request* oldest = sent_.empty() ? unsent_.front() : sent_.front();
  if (oldest == nullptr || (oldest->patient && state_ == State::ready && !hanging_up_))
    return TimePoint::max();
  return std::max(oldest->queued_at, progress_at_) + backend_.timeout();
}

void Connection::on_timer() {
  // If it is this process that was held up, the reply is waiting.
  if (state_ >= State::greeting && loop_.now() >= deadline()) on_readable();
  if (loop_.now() >= deadline()) {
    fail({Fault::timeout, "timed out after " + std::to_string(to_milliseconds(backend_.timeout())) + " ms"});
  }
  loop_.defer(*this);
}

void Connection::fail(const Failure& failure) {
  Failure cause = failure;  // closing the stream frees the original
  if (!answered_) cause.reason += tls_advice(cause.fault, backend_.uses_tls(), state_ == State::connecting);
  const bool closed_after_use = cause.fault == Fault::closed && answered_;
  // A server may close an idle connection whenever it likes, and a hung-up one is meant to close.
  const bool expected = cause.fault == Fault::closed && (hanging_up_ || (answered_ && sent_.empty()));
  if (!expected) backend_.on_failure(cause);
  if (closed_after_use && !owner_ && backend_.state().health.up()) {
    resend_what_is_safe(cause.reason);
  } else {
    fail_requests(cause.reason, Outcome::unreached);
  }
}

void Connection::close() {
  if (stream_) {
    // Whatever has not left this host must not land after a newer write.
    if (!sent_.empty()) stream_->discard_unsent();
    counters_.connections.subtract();
  }
  bool writes_in_flight = false;
  for (const Request* request = sent_.front(); request != nullptr; request = request->next) {
    writes_in_flight = writes_in_flight || request->writes();
  }
  if (writes_in_flight && !hanging_up_ && backend_.state().journaled) {
    backend_.give_up(std::move(stream_), name_);
  }
  if (lane_.tracked && state_ == State::ready) worker_.shared.versions.raise_all();
  stream_.reset();
  input_ = {};
  output_ = {};
  state_ = State::closed;
  answered_ = write_blocked_ = renewing_ = false;
  loop_.defer(*this);
}

void Connection::fail_requests(const std::string& reason, Outcome if_unsent) {
  const bool was_ready = state_ == State::ready;
  close();
  RequestQueue sent = std::exchange(sent_, {});
  RequestQueue unsent = std::exchange(unsent_, {});
  if (was_ready && listener_ != nullptr) listener_->on_connection_lost();
  routing::Reply reply = backend_.failure(reason, Outcome::unknown);
  for (RequestQueue* queue : {&sent, &unsent}) {
    while (!queue->empty()) {
      Request& request = queue->pop();
      request.reply = reply;
      finish(request);
    }
    reply.outcome = if_unsent;
  }
}

// The server may have closed the connection as idle just as these were sent. Reads that no write
// followed are asked once more, and what was never sent stays queued.
void Connection::resend_what_is_safe(const std::string& reason) {
  close();
  const Request* last_unsafe = nullptr;
  for (const Request* request = sent_.front(); request != nullptr; request = request->next) {
    if (request->writes() || request->resent) last_unsafe = request;
  }
  RequestQueue failed;
  for (bool passed = last_unsafe == nullptr; !passed;) {
    passed = sent_.front() == last_unsafe;
    failed.push(sent_.pop());
  }
  for (Request* request = sent_.front(); request != nullptr; request = request->next) request->resent = true;
  while (!unsent_.empty()) sent_.push(unsent_.pop());
  unsent_ = std::exchange(sent_, {});
  while (!failed.empty()) {
    Request& request = failed.pop();
    request.reply = backend_.failure(reason, Outcome::unknown);
    finish(request);
  }
}

void Connection::hang_up() {
  hanging_up_ = true;
  progress_at_ = loop_.now();
  loop_.defer(*this);
}

void Connection::abort(const std::string& reason) { fail_requests(reason, Outcome::error); }

void Connection::renew() {
  renewing_ = state_ != State::closed && !owner_;
  loop_.defer(*this);
}

void Connection::abandon() {
  listener_ = nullptr;
  abandoned_ = true;
  abort("was left before it answered");
}

}  // namespace sluice::pipeline
