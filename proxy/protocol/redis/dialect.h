// What policies need, spelled in Redis.
#pragma once

#include "routing/core/dialect.h"

namespace sluice::redis {

class Dialect final : public routing::Dialect {
 public:
  using Request = routing::Request;
  using Reply = routing::Reply;

  Reply error(std::string_view message, routing::Outcome outcome) const override;
  std::optional<Reply> miss(const Request& read) const override;
  bool reads_plain_value(const Request& read) const override;
  Reply acknowledgement(const Request& write) const override;
  Reply hit(const Request& read, std::string_view value) const override;

  Bytes sibling(std::string_view purpose, std::string_view key) const override;
  Request remove(const Request& subject, std::string_view name) const override;
  Request get(const Request& subject, std::string_view name) const override;
  Bytes value(const Reply& hit) const override;
  Request put(const Request& subject, std::string_view name, std::string_view value, Duration ttl,
              routing::Condition condition) const override;
  Request append(const Request& subject, std::string_view name, std::string_view value) const override;
  Request ask_lifetime(const Request& subject) const override;
  Request watch(const Request& subject) const override;
  Duration lifetime(const Reply& hit) const override;
  Request export_key(const Request& subject) const override;
  Duration exported_lifetime(const Reply& hit) const override;
  std::optional<Request> undo_export(const Request& /*exported*/) const override { return std::nullopt; }
  Request import_key(const Request& exported, std::optional<Duration> ttl, Duration unix_time) const override;
  void limit_expiry(Request& write, const routing::ExpiryRule& rule) const override;

  // Redis has no tokens.
  void flip_request_token(Request& /*request*/, std::uint64_t /*mask*/) const override {}
  void flip_reply_token(Request& /*request*/, std::uint64_t /*mask*/) const override {}
};

// Whole milliseconds, and at least one.
std::string ttl_argument(Duration ttl);

}  // namespace sluice::redis
