// Asks every sentinel where the masters are, twice a second and whenever one announces a promotion.
#include <algorithm>
#include <list>

#include "config/values.h"
#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/topology/bounce.h"
#include "proxy/protocol/redis/topology/watch.h"
#include "routing/core/log.h"

namespace sluice::redis {
namespace {

constexpr Duration between_sentinel_answers = 500ms;
constexpr routing::Lane listening_lane{.resp3 = true};

// What one sentinel says of one master.
struct Opinion {
  std::int64_t epoch = 0;
  config::Address primary;
  std::vector<config::Address> replicas;  // those that are in step with it
};

std::map<std::string_view, std::string_view> fields_of(std::string_view record) {
  std::map<std::string_view, std::string_view> fields;
  Reader reader(record);
  for (std::size_t left = reader.enter(); left >= 2 && !reader.done(); left -= 2) {
    const std::string_view name = reader.text();
    fields[name] = Reader(reader.value()).text();
  }
  return fields;
}

// While a failover is being finished, only GET-MASTER-ADDR-BY-NAME gives the address that goes with the
// epoch.
std::optional<Opinion> read_opinion(Reader& replies) {
  auto master = fields_of(replies.value());
  Reader address(replies.value());
  Reader replicas(replies.value());
  const auto epoch = to_integer(master["config-epoch"]);
  address.enter();
  const std::string_view host = address.text();
  const auto primary = node_address(host, address.text());
  if (!epoch || !primary) return std::nullopt;

  Opinion opinion{*epoch, *primary, {}};
  if (node_address(master["ip"], master["port"]) != primary) return opinion;  // they are the old one's
  for (std::size_t left = replicas.enter(); left != 0 && !replicas.done(); --left) {
    auto fields = fields_of(replicas.value());
    const auto replica = node_address(fields["ip"], fields["port"]);
    if (replica && fields["master-link-status"] == "ok" &&
        !has_any_flag(fields["flags"], {"s_down", "disconnected"})) {
      opinion.replicas.push_back(*replica);
    }
  }
  std::ranges::sort(opinion.replicas, {}, &config::Address::text);
  return opinion;
}

class SentinelWatch final : public Watch {
 public:
  SentinelWatch(routing::Host& host, const config::Pool& its_pool, Report its_report)
      : Watch(host, its_pool, std::move(its_report)), believed_(its_pool.sentinel->masters.size()) {
    for (const auto& address : its_pool.sentinel->addresses) sentinels_.emplace_back(*this, address);
  }

 private:
  struct Sentinel final : Informant, routing::PushListener {
    Sentinel(SentinelWatch& its_watch, const config::Address& where) : Informant(where), watch(its_watch) {}

    void on_push(Bytes /*message*/) override {
      due_at = {};
      watch.tick(false);
    }
    void on_connection_lost() override { listening = false; }

    SentinelWatch& watch;
    std::map<std::size_t, Opinion> opinions;  // by master; none while it does not answer
    TimePoint due_at;
    bool listening = false;
    bool tried = false;
  };

  void tick(bool doubted) override {
    for (Sentinel& sentinel : sentinels_) {
      if (sentinel.free_at <= now() && (doubted || sentinel.due_at <= now())) consult(sentinel);
    }
  }

  Job consult(Sentinel& sentinel) {
    const auto self = shared_from_this();
    sentinel.due_at = now() + between_sentinel_answers;
    bool answered = true;
    if (!std::exchange(sentinel.listening, true)) {
      for (const std::string_view channel : {"+switch-master", "+promoted-slave"}) {
        routing::Request subscription{.bytes = encode_command({"SUBSCRIBE", channel}),
                                      .lane = listening_lane};
        set_form(subscription, Form::subscription);
        if (answered) answered = co_await ask(sentinel, subscription, pool().sentinel->auth, &sentinel);
      }
    }
    routing::Request request = questions();
    if (answered) answered = co_await ask(sentinel, request, pool().sentinel->auth, &sentinel);
    sentinel.listening = sentinel.listening && answered;
    sentinel.tried = true;
    sentinel.opinions.clear();
    if (answered) take_opinions(sentinel, request.reply.bytes);
    decide();
  }

  [[nodiscard]] routing::Request questions() const {
    BytesBuilder commands;
    std::uint32_t count = 0;
    for (const std::string& master : pool().sentinel->masters) {
      for (const std::string_view question : {"MASTER", "GET-MASTER-ADDR-BY-NAME", "REPLICAS"}) {
        commands << encode_command({"SENTINEL", question, master}).view();
        ++count;
      }
    }
    return {.bytes = commands.finish(), .lane = listening_lane, .replies = count};
  }

  void take_opinions(Sentinel& sentinel, std::string_view replies) {
    Reader reader(replies);
    std::string complaint;
    for (std::size_t master = 0; master < believed_.size(); ++master) {
      const std::string_view error = reader.type() == '-' ? Reader(reader.rest()).text() : "no address";
      if (auto opinion = read_opinion(reader)) {
        sentinel.opinions[master] = *std::move(opinion);
      } else {
        complaint =
            "cannot say where master " + pool().sentinel->masters[master] + " is: " + log::printable(error);
      }
    }
    if (!complaint.empty()) complain(sentinel, std::move(complaint));
  }

  [[nodiscard]] bool is_majority(std::ptrdiff_t count) const { return 2 * count > std::ssize(sentinels_); }

  // The highest epoch wins, so a sentinel that has missed a promotion cannot bring the old primary back.
  // Sentinels that were set up afresh count from zero again; it takes most of them to be believed.
  void revise(std::size_t master) {
    std::vector<const Opinion*> opinions;
    for (const Sentinel& sentinel : sentinels_) {
      const auto opinion = sentinel.opinions.find(master);
      if (opinion != sentinel.opinions.end()) opinions.push_back(&opinion->second);
    }
    if (opinions.empty()) return;
    const Opinion& newest = **std::ranges::max_element(opinions, {}, &Opinion::epoch);
    std::optional<Opinion>& believed = believed_[master];
    if (!believed) {
      const bool enough =
          is_majority(std::ssize(opinions)) && now() >= started_at_ + between_sentinel_answers;
      if (enough || std::ranges::all_of(sentinels_, &Sentinel::tried)) believed = newest;
    } else if (newest.epoch > believed->epoch ||
               (newest.epoch == believed->epoch && newest.primary == believed->primary) ||
               is_majority(std::ranges::count(opinions, newest.primary, &Opinion::primary))) {
      believed = newest;
    }
  }

  // A ring that lacked a master would send its keys to the others, so nothing is reported until all are
  // known.
  void decide() {
    for (std::size_t master = 0; master < believed_.size(); ++master) revise(master);
    routing::Membership membership{.members = config::listed_members(pool())};
    for (std::uint32_t master = 0; master < believed_.size(); ++master) {
      const std::optional<Opinion>& believed = believed_[master];
      if (!believed) return;
      membership.members[master].address = believed->primary;
      for (const auto& replica : believed->replicas) membership.replicas.push_back({replica, master});
    }
    report(std::move(membership));
  }

  const TimePoint started_at_ = now();
  std::list<Sentinel> sentinels_;
  std::vector<std::optional<Opinion>> believed_;  // by master
};

}  // namespace

std::shared_ptr<Watch> make_sentinel_watch(routing::Host& host, const config::Pool& pool,
                                           Watch::Report report) {
  return std::make_shared<SentinelWatch>(host, pool, std::move(report));
}

}  // namespace sluice::redis
