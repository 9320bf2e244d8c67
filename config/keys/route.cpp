// The keys of a route and of its policies.
#include <fmt/format.h>

#include <boost/url/parse.hpp>

#include "config/keys/keys.h"
#include "config/text.h"
#include "config/values.h"

namespace sluice::config {
namespace {

void finish_rate_limit(const Place& place, RateLimit& limit) {
  if (!place.has("burst")) limit.burst = std::max(limit.per_second, 1.0);
}

Type<RateLimit> rate_limit_type() {
  return mapping<RateLimit>(
      {key("per_second", &RateLimit::per_second, number(0.001, 1e9),
           "Requests a second, for the whole proxy.")
           .required(),
       key("burst", &RateLimit::burst, number(1, 1e9), "Requests allowed at once after a quiet spell.")},
      finish_rate_limit);
}

void finish_ttl(const Place& place, Ttl& ttl) {
  if (place.node().children.empty()) place.refuse("would do nothing; add `default`, `max` or `jitter`");
  if (ttl.fallback && ttl.max && *ttl.fallback > *ttl.max)
    place.at("default").refuse("is longer than `max`; shorten it");
}

Type<Ttl> ttl_type() {
  return mapping<Ttl>(
      {key("default", &Ttl::fallback, maybe(duration()), "The expiry of a value stored with none."),
       key("max", &Ttl::max, maybe(duration()), "The longest expiry."),
       key("jitter", &Ttl::jitter, percentage(1), "The most by which an expiry is shortened at random.")},
      finish_ttl);
}

Type<Shadow> shadow_type() {
  return mapping<Shadow>(
      {key("pool", &Shadow::pool, some_text(), "The pool that gets the copies.").required(),
       key("percent", &Shadow::percent, percentage(100), "The share of the keys to copy.")});
}

Type<NearCache> near_cache_type() {
  return mapping<NearCache>(
      {key("max_staleness", &NearCache::max_staleness, duration(),
           "The longest that a write made elsewhere can go unseen."),
       key("size", &NearCache::size, byte_size(kibibyte), "Its memory, for the whole proxy.")});
}

Type<Coalesce> coalesce_type() {
  return mapping<Coalesce>(
      {key("wait", &Coalesce::wait, duration(), "The longest that a reader waits for another's fill."),
       key("scope", &Coalesce::scope, one_of<Coalesce::Scope>({"proxy", "fleet"}),
           "Whether readers of other proxies wait too."),
       key("drop_stale_fills", &Coalesce::drop_stale_fills, flag(),
           "Drops a fill whose key was deleted since its miss."),
       key("early_refresh", &Coalesce::early_refresh, flag(),
           "Tells one reader \"miss\" shortly before a busy key expires."),
       key("serve_stale", &Coalesce::serve_stale, duration(0s),
           "How long waiters get the previous value instead of waiting.")});
}

// What is wrong with an origin's URL. It is never shown, since it may hold a token.
std::string_view origin_url_mistake(std::string url) {
  constexpr std::string_view placeholder = "{key}";
  const auto first = url.find(placeholder);
  if (first == std::string::npos)
    return "has no {key}; put it where the key belongs, as in http://app/items/{key}";
  for (auto at = first; at != std::string::npos; at = url.find(placeholder, at))
    url.replace(at, placeholder.size(), "_key_");

  const auto parsed = boost::urls::parse_uri(url);
  const bool is_web = parsed && (parsed->scheme_id() == boost::urls::scheme::http ||
                                 parsed->scheme_id() == boost::urls::scheme::https);
  if (!is_web || parsed->encoded_host().empty() || (parsed->has_port() && parsed->port_number() == 0)) {
    return "is not an HTTP URL; write http://HOST[:PORT]/PATH or https://, and percent-encode spaces";
  }
  if (first < parsed->encoded_origin().size())
    return "a key must not choose the host; move {key} into the path or query";
  if (parsed->has_userinfo()) return "credentials before the host are not supported; remove them";
  if (parsed->has_fragment()) return "what follows # is never sent; remove it";
  return {};
}

void finish_origin(const Place& place, Origin& origin) {
  if (const auto mistake = origin_url_mistake(origin.url); !mistake.empty()) place.at("url").refuse(mistake);
  if (lower_case(origin.url).starts_with("http:"))
    refuse_keys(place, {"ca"}, "nothing is verified over http://; use https://, or remove it");
}

Type<Origin> origin_type() {
  return mapping<Origin>(
      {key("url", &Origin::url, some_text(), "Where to load a miss from, with {key} in it.").required(),
       key("ttl", &Origin::ttl, duration(), "The expiry of a loaded value."),
       key("negative_ttl", &Origin::negative_ttl, duration(0s), "How long a 404 is remembered."),
       key("concurrency", &Origin::concurrency, integer<std::uint32_t>(1, 65535),
           "The most requests in flight."),
       key("timeout", &Origin::timeout, duration(), "How long the origin has to answer."),
       key("max_size", &Origin::max_size, byte_size(1), "The largest body."),
       key("ca", &Origin::ca, watched_file(),
           "The roots that sign its certificate, in place of the system's.")},
      finish_origin);
}

Type<WarmUp> warm_up_type() {
  return mapping<WarmUp>(
      {key("from", &WarmUp::from, some_text(), "The warm pool.").required(),
       key("ttl", &WarmUp::ttl, maybe(duration()), "The longest expiry of a fetched value.")});
}

Type<HotKeys> hot_keys_type() {
  return mapping<HotKeys>({key("copies", &HotKeys::copies, integer<std::uint32_t>(2, 64),
                               "Servers that share a hot key's reads, its owner included."),
                           key("ttl", &HotKeys::ttl, duration(), "The longest life of a copy."),
                           key("pin", &HotKeys::pin, list_of(some_text(), 0),
                               "Keys, or prefixes that end in *, that are always spread.")});
}

void finish_failover(const Place& place, Failover& failover) {
  if (failover.gutter.empty())
    refuse_keys(place, {"ttl", "writes"}, "is about the gutter; add `gutter`, or remove it");
}

Type<Failover> failover_type() {
  return mapping<Failover>(
      {key("gutter", &Failover::gutter, some_text(), "The pool that stands in for a down server."),
       key("ttl", &Failover::ttl, duration(), "The longest life of a key in the gutter."),
       key("writes", &Failover::writes, one_of<Failover::Writes>({"whole", "all"}),
           "Which writes the gutter takes.")},
      finish_failover);
}

Type<Replicas> replicas_type() {
  return mapping<Replicas>({key("pools", &Replicas::pools, list_of(some_text()),
                                "Further pools with the same keys, in reading order.")
                                .required(),
                            key("home", &Replicas::home, some_text(),
                                "The pool that runs updates; by default the first by name.")});
}

void finish_route(const Place& place, Route& route) {
  if (route.prefix.starts_with(reserved_prefix)) {
    place.at("prefix").refuse(
        fmt::format("keys that start with {} are the proxy's own; choose another prefix", reserved_prefix));
  }
}

}  // namespace

Type<Route> route_type() {
  return mapping<Route>(
      {key("prefix", &Route::prefix, any_text(),
           "The start of the keys that take this route; the longest wins."),
       key("pool", &Route::pool, some_text(), "The pool that holds the keys.").required(),
       key("read_from", &Route::read_from, one_of<ReadFrom>({"primary", "replica"}),
           "Where a Cluster or Sentinel pool is read."),
       key("rate_limit", &Route::rate_limit, switchable(rate_limit_type()),
           "Refuses requests beyond a rate."),
       key("ttl", &Route::ttl, switchable(ttl_type()), "Gives, caps and spreads expiry times."),
       key("shadow", &Route::shadow, switchable(shadow_type()),
           "Copies traffic to another pool and ignores its replies."),
       key("delete_again", &Route::delete_again, switchable(duration()),
           "Repeats each delete after this long."),
       key("near_cache", &Route::near_cache, switchable(near_cache_type()),
           "Answers repeated reads from the proxy's memory."),
       key("coalesce", &Route::coalesce, switchable(coalesce_type()),
           "Lets one of the readers that miss a key fill it."),
       key("origin", &Route::origin, switchable(origin_type()), "Loads misses over HTTP."),
       key("warm_up", &Route::warm_up, switchable(warm_up_type()), "Fetches misses from a warm pool."),
       key("hot_keys", &Route::hot_keys, switchable(hot_keys_type()),
           "Spreads the reads of hot keys over several servers."),
       key("failover", &Route::failover, switchable(failover_type()), "Keeps serving a down server's keys."),
       key("replicas", &Route::replicas, switchable(replicas_type()),
           "Keeps the same keys in further pools.")},
      finish_route);
}

}  // namespace sluice::config
