#include "proxy/net/web_client.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/serializer.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

namespace sluice::net {
namespace {

namespace http = boost::beast::http;
using pipeline::Transfer;
using routing::Fetched;

constexpr Duration longest_web_idleness = 30s;
constexpr std::size_t web_read_size = 16 * config::kibibyte;
constexpr std::size_t longest_web_header = 64 * config::kibibyte;
// Servers refuse request lines far shorter than this.
constexpr std::size_t longest_web_key = 16 * config::kibibyte;

std::string spell_web_request(const boost::urls::url_view& url) {
  const std::string target = (url.encoded_path().empty() ? "/" : "") + std::string(url.encoded_target());
  http::request<http::empty_body> request(http::verb::get, target, 11);
  request.set(http::field::host, std::string(url.encoded_host_and_port()));
  request.set(http::field::user_agent, "sluice/" SLUICE_VERSION);
  request.set(http::field::accept_encoding, "identity");
  http::request_serializer<http::empty_body> serializer(request);
  std::string text;
  boost::system::error_code never;
  serializer.next(
      never, [&](auto& /*error*/, const auto& buffers) { text = boost::beast::buffers_to_string(buffers); });
  return text;
}

// Servers read "." and ".." as steps through the path even when they, or the slashes round them, are
// percent-encoded. An empty key would name the directory itself.
bool key_leaves_its_place(const boost::urls::url_view& url, std::string_view key) {
  if (key.find('.') == std::string_view::npos) return key.empty();
  std::string path = url.path() + '/';
  std::ranges::replace(path, '\\', '/');
  return path.find("/./") != std::string::npos || path.find("/../") != std::string::npos;
}

}  // namespace

// Serves one request at a time. Between requests it closes as soon as anything happens.
class WebConnection final : pipeline::StreamEvents, routing::Timer {
 public:
  WebConnection(pipeline::Worker& worker, const config::Address& address,
                const std::optional<config::Tls>& tls)
      : worker_(worker), loop_(worker.loop), stream_(worker.network().connect(address, tls, *this)) {}

  [[nodiscard]] bool open() const { return stream_ != nullptr; }
  // Whether the last request failed as one does that crosses the server's closing of an idle connection.
  [[nodiscard]] bool closed_unheard() const { return closed_unheard_; }

  Task<Fetched> exchange(std::string_view request, std::size_t max_size, TimePoint deadline) {
    loop_.set_timer(*this, deadline);
    heard_ = false;
    Fetched fetched;
    const bool sent = co_await send(request);
    if (sent) fetched = co_await receive(max_size);
    if (fetched.status == 0 && fetched.body.empty()) {
      closed_unheard_ = stream_ && !heard_;
      fetched.body = !stream_                        ? "timed out"
                     : stream_->failure() != nullptr ? stream_->failure()->reason
                                                     : "closed the connection";
    }
    if (fetched.status == 0) stream_.reset();
    if (stream_) {
      loop_.set_timer(*this, loop_.now() + longest_web_idleness);
      stream_->await_readable();
    }
    co_return fetched;
  }

 private:
  using Parser = http::response_parser<http::string_body>;

  struct NextEvent : std::suspend_always {
    std::coroutine_handle<>* waiter;
    void await_suspend(std::coroutine_handle<> handle) const { *waiter = handle; }
  };
  NextEvent next_event() { return {{}, &waiter_}; }

  Task<bool> send(std::string_view request) {
    if (!std::exchange(connected_, true)) co_await next_event();
    while (stream_ && stream_->failure() == nullptr && !request.empty()) {
      const Transfer transfer = stream_->write({&request, 1});
      request.remove_prefix(transfer.bytes);
      if (transfer.status == Transfer::Status::moved) continue;
      if (transfer.status != Transfer::Status::would_block) break;
      stream_->await_writable();
      co_await next_event();
    }
    co_return request.empty();
  }

  Task<Fetched> receive(std::size_t max_size) {
    boost::beast::flat_buffer input;
    while (true) {
      Parser parser;
      parser.header_limit(longest_web_header);
      parser.body_limit(max_size);
      const boost::system::error_code error = co_await parse(parser, input);
      if (error == http::error::body_limit) co_return Fetched{0, "sent a body larger than max_size"};
      if (error == http::error::bad_alloc)
        co_return Fetched{0, "sent a body that does not fit in limits.memory"};
      if (error == http::error::partial_message) co_return Fetched();
      if (error) co_return Fetched{0, "sent something that is not HTTP: " + error.message()};
      auto& response = parser.get();
      if (http::to_status_class(response.result_int()) == http::status_class::informational) continue;
      if (!parser.keep_alive() || input.size() != 0) stream_.reset();
      const auto encoding = response[http::field::content_encoding];
      if (response.result_int() == Fetched::ok && !encoding.empty() && encoding != "identity") {
        co_return Fetched{0, "sent a compressed body, which was not asked for"};
      }
      co_return Fetched{response.result_int(), std::move(response.body())};
    }
  }

  Task<boost::system::error_code> parse(Parser& parser, boost::beast::flat_buffer& input) {
    boost::system::error_code error;
    std::int64_t charged = 0;
    while (!error && !parser.is_done()) {
      error = http::error::need_more;
      if (input.size() != 0) input.consume(parser.put(input.data(), error));
      const auto held = static_cast<std::int64_t>(parser.get().body().capacity());
      memory::charge(held - std::exchange(charged, held));
      if (error != http::error::need_more) continue;
      error = {};
      const Transfer::Status status = co_await read_more(input);
      // A body with no stated length is whole only if the connection ended as its sender meant it to.
      if (status == Transfer::Status::ended && stream_->failure() == nullptr && parser.is_header_done()) {
        parser.put_eof(error);
      } else if (status != Transfer::Status::moved) {
        error = http::error::partial_message;
      } else if (input.size() > 2 * longest_web_header) {
        error = http::error::header_limit;
      } else if (!worker_.afford(0)) {
        error = http::error::bad_alloc;
      }
    }
    memory::charge(-charged);
    co_return error;
  }

  // Every read waits for its turn, so that an origin that never stops cannot hold up the loop.
  Task<Transfer::Status> read_more(boost::beast::flat_buffer& input) {
    while (stream_) {
      stream_->await_readable();
      co_await next_event();
      if (!stream_) break;
      const auto room = input.prepare(web_read_size);
      const Transfer transfer = stream_->read({static_cast<char*>(room.data()), room.size()});
      input.commit(transfer.bytes);
      heard_ = heard_ || transfer.bytes != 0;
      if (transfer.status != Transfer::Status::would_block) co_return transfer.status;
    }
    co_return Transfer::Status::failed;
  }

  void on_readable() override {
    if (waiter_) return wake();
    char unasked = 0;
    if (stream_->read({&unasked, 1}).status == Transfer::Status::would_block)
      return stream_->await_readable();
    stream_.reset();
  }
  void on_writable() override { wake(); }
  void on_timer() override {
    stream_.reset();
    wake();
  }
  void wake() {
    if (waiter_) std::exchange(waiter_, nullptr).resume();
  }

  pipeline::Worker& worker_;
  routing::Loop& loop_;
  std::unique_ptr<pipeline::Stream> stream_;
  std::coroutine_handle<> waiter_;
  bool connected_ = false;
  bool heard_ = false;
  bool closed_unheard_ = false;
};

WebClient::WebClient(pipeline::Worker& worker) : worker_(worker) {}
WebClient::~WebClient() = default;

Task<Fetched> WebClient::fetch(const config::Origin& origin, std::string_view key) {
  if (worker_.loop.stopping()) co_return Fetched{0, "was not asked: stopping"};
  if (key.size() > longest_web_key) co_return Fetched{0, "was not asked: the key is too long for a URL"};
  const std::string text =
      boost::replace_all_copy(origin.url, "{key}", boost::urls::encode(key, boost::urls::unreserved_chars));
  const auto url = boost::urls::parse_uri(text);
  if (!url || key_leaves_its_place(*url, key)) co_return Fetched{Fetched::not_found};

  const bool secure = url->scheme_id() == boost::urls::scheme::https;
  const std::uint16_t usual_port = secure ? 443 : 80;
  const config::Address address{url->host_address(),
                                url->port_number() == 0 ? usual_port : url->port_number()};
  const auto tls = secure ? std::optional(config::Tls{.ca = origin.ca}) : std::nullopt;
  const std::string site = std::string(url->encoded_origin()) + ' ' + origin.ca;
  const std::string request = spell_web_request(*url);
  const TimePoint deadline = worker_.loop.now() + origin.timeout;

  std::unique_ptr<WebConnection> connection = take_idle(site);
  Fetched fetched;
  if (connection) fetched = co_await connection->exchange(request, origin.max_size, deadline);
  if (!connection || connection->closed_unheard()) {
    connection = std::make_unique<WebConnection>(worker_, address, tls);
    fetched = co_await connection->exchange(request, origin.max_size, deadline);
  }
  if (connection->open()) idle_[site].push_back(std::move(connection));
  co_return fetched;
}

std::unique_ptr<WebConnection> WebClient::take_idle(const std::string& site) {
  auto& idle = idle_[site];
  while (!idle.empty()) {
    std::unique_ptr<WebConnection> connection = std::move(idle.back());
    idle.pop_back();
    if (connection->open()) return connection;
  }
  return nullptr;
}

}  // namespace sluice::net
