#include "proxy/protocol/memcached/protocol.h"

#include "proxy/protocol/memcached/binary/session.h"
#include "proxy/protocol/memcached/codec.h"
#include "proxy/protocol/memcached/dialect.h"
#include "proxy/protocol/memcached/text/session.h"

namespace sluice::memcached {
namespace {

// A client's first byte decides what it speaks for good.
class DetectingSession final : public pipeline::Session {
 public:
  explicit DetectingSession(pipeline::Client& client) : client_(client) {}

  bool serve_next(pipeline::Input& input) override {
    if (!chosen_) {
      if (input.empty()) return false;
      if (static_cast<std::uint8_t>(input.view().front()) == request_magic) {
        chosen_ = std::make_unique<BinarySession>(client_);
      } else {
        chosen_ = std::make_unique<TextSession>(client_);
      }
    }
    return chosen_->serve_next(input);
  }

  void present(pipeline::Call& call, pipeline::Output& output) override { chosen_->present(call, output); }

 private:
  pipeline::Client& client_;
  std::unique_ptr<pipeline::Session> chosen_;
};

class MemcachedProtocol final : public pipeline::Protocol {
 public:
  [[nodiscard]] const routing::Dialect& dialect() const override { return memcached::dialect(); }

  [[nodiscard]] std::unique_ptr<pipeline::Session> make_session(pipeline::Client& client) const override {
    return std::make_unique<DetectingSession>(client);
  }
  [[nodiscard]] std::unique_ptr<pipeline::Codec> make_codec(
      pipeline::ConnectionSettings settings) const override {
    return std::make_unique<Codec>(std::move(settings));
  }

  [[nodiscard]] routing::Request probe() const override { return {.bytes = Bytes::literal("version\r\n")}; }
  // A server has no command that ends another connection.
  [[nodiscard]] std::optional<routing::Request> fence(std::string_view /*connection*/) const override {
    return std::nullopt;
  }
};

}  // namespace

const pipeline::Protocol& protocol() {
  static const MemcachedProtocol instance;
  return instance;
}

}  // namespace sluice::memcached
