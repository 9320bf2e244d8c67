// OpenSSL reads straight from the inner stream, and writes into a queue that goes out in one system call.
// It never sees that stream block on a write, end or fail: those are handled here.
#include "proxy/net/tls/tls_stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "proxy/net/tls/tls_memory.h"
#include "proxy/pipeline/output.h"

namespace sluice::net {
namespace {

using pipeline::Failure;
using pipeline::Stream;
using pipeline::StreamEvents;
using pipeline::Transfer;
using Status = Transfer::Status;

constexpr std::size_t full_record = SSL3_RT_MAX_PLAIN_LENGTH;
// What is encrypted ahead of the socket, and so held twice for a slow peer.
constexpr std::size_t encrypted_at_once = 8 * full_record;

// The bytes of several pieces, taken from the front.
class PieceReader {
 public:
  explicit PieceReader(std::span<const std::string_view> pieces)
      : pieces_(pieces),
        left_(std::transform_reduce(pieces.begin(), pieces.end(), std::size_t{0}, std::plus(),
                                    std::ranges::size)) {}

  [[nodiscard]] std::size_t left() const { return left_; }

  void skip(std::size_t size) {
    while (size != 0) size -= take(size).size();
  }

  // A full record's worth, or all that is left. It is gathered in `room` only if it spans pieces.
  std::string_view next_record(std::span<char, full_record> room) {
    const std::size_t size = std::min(left_, full_record);
    const std::string_view first = take(size);
    if (first.size() == size) return first;
    std::size_t filled = first.copy(room.data(), size);
    while (filled < size) filled += take(size - filled).copy(room.data() + filled, size - filled);
    return {room.data(), size};
  }

 private:
  std::string_view take(std::size_t most) {
    for (; current_.empty(); pieces_ = pieces_.subspan(1)) current_ = pieces_.front();
    const std::string_view taken = current_.substr(0, most);
    current_.remove_prefix(taken.size());
    left_ -= taken.size();
    return taken;
  }

  std::span<const std::string_view> pieces_;
  std::string_view current_;
  std::size_t left_;
};

class TlsStream final : public Stream,
                        public memory::Pooled,
                        StreamEvents,
                        routing::Deferred,
                        routing::Timer {
 public:
  TlsStream(routing::Loop& loop, std::unique_ptr<SocketStream> plain, TlsSession session,
            std::optional<Duration> patience)
      : loop_(loop), plain_(std::move(plain)), session_(std::move(session)), wants_write_(!accepting()) {
    BIO* transport = ::BIO_new(transport_method());
    ::BIO_set_data(transport, this);
    ::BIO_set_init(transport, 1);
    ::SSL_set_bio(session_.get(), transport, transport);
    plain_->deliver_to(*this);
    if (accepting()) plain_->await_readable();
    if (patience) loop_.set_timer(*this, loop_.now() + *patience);
  }

  ~TlsStream() override { say_goodbye(); }

  void deliver_to(StreamEvents& events) override { events_ = &events; }

  Transfer read(std::span<char> room) override {
    if (handshaking_) return {Status::would_block};
    reads_left_ = room.size() / tls_read_buffer + 1;
    std::size_t total = 0;
    bool more = end_ == Status::moved;
    while (more && total < room.size()) {
      std::size_t size = 0;
      const int result = ::SSL_read_ex(session_.get(), room.data() + total, room.size() - total, &size);
      total += size;
      more = result == 1 && (reads_left_ != 0 || ::SSL_has_pending(session_.get()) == 1);
      if (result != 1) note_stop(result);
    }
    buffered_ = more && ::SSL_has_pending(session_.get()) == 1;
    // Reading may have called for an alert.
    if (unreported_ == 0) encrypted_.write_to(*plain_);
    if (total != 0) return {Status::moved, total};
    return {end_ == Status::moved ? Status::would_block : end_};
  }

  // Bytes count as written only once their records have left, so that a close cannot cut them off.
  Transfer write(std::span<const std::string_view> pieces) override {
    if (failure_) return {Status::failed};
    if (handshaking_) return {Status::would_block};
    PieceReader reader(pieces);
    const std::size_t offered = reader.left();
    reader.skip(std::min(unreported_, offered));
    std::size_t total = 0;
    while (total < offered) {
      if (unreported_ == 0 && !encrypt(reader)) return {Status::failed};
      const Status status = encrypted_.write_to(*plain_).status;
      if (status != Status::moved) return {total == 0 ? status : Status::moved, total};
      const std::size_t sent = std::min(unreported_, offered - total);
      unreported_ -= sent;
      total += sent;
    }
    return {Status::moved, total};
  }

  void await_readable() override {
    wants_read_ = true;
    if (handshaking_) return;
    buffered_ || end_ != Status::moved ? loop_.defer(*this) : plain_->await_readable();
  }

  void await_writable() override {
    wants_write_ = true;
    if (!handshaking_) plain_->await_writable();
  }

  void finish_writing() override {
    say_goodbye();
    plain_->finish_writing();
  }

  void discard_unsent() override {
    silent_ = true;
    plain_->discard_unsent();
  }

  [[nodiscard]] bool delivered() const override { return encrypted_.empty() && plain_->delivered(); }
  [[nodiscard]] const Failure* failure() const override {
    static const Failure cut_off{routing::Fault::closed, "closed the connection without ending TLS"};
    if (failure_) return failure_.get();
    return cut_off_ ? &cut_off : plain_->failure();
  }
  [[nodiscard]] std::string peer() const override { return plain_->peer(); }

  [[nodiscard]] std::size_t held_bytes() const override {
    const bool holds_buffer = handshaking_ || ::SSL_has_pending(session_.get()) == 1 || mid_record();
    return encrypted_.size() + (holds_buffer ? tls_read_buffer : 0);
  }

 private:
  static const BIO_METHOD* transport_method() {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* made = ::BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream");
      ::BIO_meth_set_read_ex(made, [](BIO* transport, char* room, std::size_t size, std::size_t* received) {
        *received = static_cast<TlsStream*>(::BIO_get_data(transport))->receive({room, size});
        BIO_clear_retry_flags(transport);
        if (*received == 0) BIO_set_retry_read(transport);
        return *received == 0 ? 0 : 1;
      });
      ::BIO_meth_set_write_ex(made, [](BIO* transport, const char* data, std::size_t size,
                                       std::size_t* taken) {
        static_cast<TlsStream*>(::BIO_get_data(transport))->encrypted_.append(std::string_view(data, size));
        *taken = size;
        return 1;
      });
      ::BIO_meth_set_ctrl(made,
                          [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
      return made;
    }();
    return method;
  }

  [[nodiscard]] bool accepting() const { return ::SSL_is_server(session_.get()) == 1; }
  [[nodiscard]] bool mid_record() const {
    return std::string_view(::SSL_rstate_string(session_.get())) == "RB";
  }

  std::size_t receive(std::span<char> room) {
    if (reads_left_ == 0) return 0;
    const Transfer transfer = plain_->read(room);
    // After a short read another would only be told to wait.
    reads_left_ = transfer.bytes < room.size() ? 0 : reads_left_ - 1;
    if (transfer.status == Status::ended || transfer.status == Status::failed) end_ = transfer.status;
    // After a closing alert OpenSSL asks for no more.
    cut_off_ = transfer.status == Status::ended;
    return transfer.bytes;
  }

  bool encrypt(PieceReader& reader) {
    std::array<char, full_record> room;
    while (reader.left() != 0 && unreported_ < encrypted_at_once) {
      const std::string_view record = reader.next_record(room);
      std::size_t size = 0;
      if (::SSL_write_ex(session_.get(), record.data(), record.size(), &size) != 1) {
        fail(take_tls_error());
        return false;
      }
      unreported_ += size;
    }
    return true;
  }

  // Why an OpenSSL call did not finish.
  void note_stop(int result) {
    const int cause = ::SSL_get_error(session_.get(), result);
    if (cause == SSL_ERROR_WANT_READ) return;
    if (cause == SSL_ERROR_ZERO_RETURN) {
      end_ = Status::ended;
      return;
    }
    const bool is_plain = ERR_GET_REASON(::ERR_peek_error()) == SSL_R_WRONG_VERSION_NUMBER;
    std::string reason = take_tls_error();
    if (is_plain) reason += ": it seems not to speak TLS";
    if (const long verdict = ::SSL_get_verify_result(session_.get()); verdict != X509_V_OK)
      reason += std::string(": ") + ::X509_verify_cert_error_string(verdict);
    fail(reason);
  }

  void fail(const std::string& reason) {
    failure_ = std::make_unique<Failure>(Failure{routing::Fault::tls, "failed TLS: " + reason});
    end_ = Status::failed;
  }

  void say_goodbye() {
    if (handshaking_ || end_ == Status::failed || std::exchange(silent_, true)) return;
    ::SSL_shutdown(session_.get());
    ::ERR_clear_error();
    encrypted_.write_to(*plain_);
  }

  void shake_hands() {
    if (plain_->failure() != nullptr) {
      end_ = Status::failed;
      return end_handshake();
    }
    reads_left_ = 1;
    const int result = ::SSL_do_handshake(session_.get());
    // An error that OpenSSL got over would be blamed on this thread's next call, on any connection.
    result == 1 ? ::ERR_clear_error() : note_stop(result);
    const Status sent = encrypted_.write_to(*plain_).status;
    if (sent == Status::failed) end_ = sent;
    if (end_ != Status::moved) {
      // A client that only connects and leaves, as a health check does, has done nothing wrong.
      if (!failure_ && !accepting()) fail("it closed the connection in the handshake");
      silent_ = true;
      return end_handshake();
    }
    if (sent == Status::would_block) return plain_->await_writable();
    result == 1 ? end_handshake() : plain_->await_readable();
  }

  void end_handshake() {
    handshaking_ = false;
    cancel_timer();
    // With no ticket to send, nothing answers a TLS 1.3 client's last message, and Nagle's algorithm would
    // hold its first request until the delayed ACK.
    plain_->acknowledge_now();
    buffered_ = ::SSL_has_pending(session_.get()) == 1;
    if (wants_read_) await_readable();
    on_writable();
  }

  void on_timer() override {
    fail("its handshake took too long");
    end_handshake();
  }

  // The receiver may destroy this stream, so an event is always the last step.
  void on_readable() override {
    if (handshaking_) return shake_hands();
    if (std::exchange(wants_read_, false)) events_->on_readable();
  }

  void on_writable() override {
    if (handshaking_) return shake_hands();
    if (std::exchange(wants_write_, false)) events_->on_writable();
  }

  void run_deferred() override { on_readable(); }

  routing::Loop& loop_;
  std::unique_ptr<SocketStream> plain_;
  TlsSession session_;
  StreamEvents* events_ = nullptr;
  pipeline::Output encrypted_;
  std::size_t unreported_ = 0;  // bytes that are encrypted already, and that the next write starts with
  std::size_t reads_left_ = 0;  // in this call, so that endless records with no data cannot hold the loop
  std::unique_ptr<Failure> failure_;
  Status end_ = Status::moved;  // of the input, once that has ended or failed
  bool handshaking_ = true;
  bool wants_read_ = false;
  bool wants_write_;
  bool buffered_ = false;  // OpenSSL holds input that no event will announce
  bool cut_off_ = false;   // the input ended with no closing alert
  bool silent_ = false;    // no closing alert is to be sent
};

}  // namespace

std::unique_ptr<Stream> secure(routing::Loop& loop, std::unique_ptr<SocketStream> plain, TlsSession session,
                               std::optional<Duration> patience) {
  return std::make_unique<TlsStream>(loop, std::move(plain), std::move(session), patience);
}

}  // namespace sluice::net
