// The load generator's event loop. Each client sends a batch and waits for all of its replies.
#include <fmt/format.h>
#include <sys/epoll.h>

#include <deque>
#include <iostream>
#include <limits>

#include "bench/load/batch.h"
#include "bench/load/stream.h"

namespace sluice::bench {
namespace {

Clock::duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

struct LoadClient {
  explicit LoadClient(Workload& workload) : batch(workload) {}

  std::optional<Stream> stream;
  Buffer input;
  Buffer output;
  Batch batch;
  Clock::time_point due;  // when its batch was, or is, to be sent
  bool awaits_room = false;
};

class Driver {
 public:
  explicit Driver(const LoadOptions& options) : options_(options), workload_(options), target_(options) {
    while (clients_.size() < options.connections) {
      idle_.push_back(&clients_.emplace_back(workload_));
      if (!options.reconnect) connect(clients_.back());
    }
  }

  // Sends until the time or the requests are used up, and then waits for what is in flight, so that all the
  // work of the counted requests, and no other, falls inside the run.
  std::string run(double seconds, std::uint64_t requests) {
    workload_.tally = {};
    const auto start = now_ = next_batch_ = Clock::now();
    deadline_ = start + from_seconds(seconds);
    unsent_ = requests;
    for (start_due_batches(); idle_.size() < clients_.size() || has_more(); start_due_batches()) {
      poll();
      auto& timeline = workload_.tally.timeline;
      while (options_.slice > 0 &&
             now_ >= start + from_seconds(options_.slice * static_cast<double>(timeline.size() + 1))) {
        timeline.push_back(workload_.tally.counts);
      }
    }
    if (!workload_.tally.first_error.empty())
      fmt::print(stderr, "first error: {}\n", workload_.tally.first_error);
    return workload_.tally.json(now_ - start);
  }

 private:
  bool has_more() const { return unsent_ > 0 && now_ < deadline_; }

  // At a fixed rate a batch's latency runs from when it was due, so that a stall cannot hide its own queue.
  void start_due_batches() {
    while (!querying_.empty() && querying_.front()->due <= now_) {
      LoadClient& client = take_first(querying_);
      client.batch.fill_misses(client.output);
      send(client);
    }
    while (!idle_.empty() && has_more() && next_batch_ <= now_) {
      LoadClient& client = take_first(idle_);
      const auto requests = std::min<std::uint64_t>(options_.pipeline, unsent_);
      unsent_ -= requests;
      client.batch.draw(client.output, requests);
      client.due = options_.rate > 0 ? next_batch_ : Clock::now();
      if (options_.rate > 0) next_batch_ += from_seconds(static_cast<double>(requests) / options_.rate);
      send(client);
    }
  }

  void poll() {
    const auto give_up = now_ + std::chrono::seconds(patience_seconds);
    auto wake = give_up;
    if (!querying_.empty()) wake = std::min(wake, querying_.front()->due);
    if (!idle_.empty() && has_more()) wake = std::min(wake, next_batch_);
    const auto wait = std::max(std::chrono::nanoseconds(wake - Clock::now()).count(), 0L);
    const timespec timeout{.tv_sec = wait / std::nano::den, .tv_nsec = wait % std::nano::den};

    const int ready = checked(
        ::epoll_pwait2(poller_.number(), events_.data(), static_cast<int>(events_.size()), &timeout, nullptr),
        "epoll");
    now_ = Clock::now();
    if (ready == 0 && now_ >= give_up)
      throw std::runtime_error(fmt::format("no reply for {} s", patience_seconds));
    for (const epoll_event& event : std::span(events_).first(ready)) {
      auto& client = *static_cast<LoadClient*>(event.data.ptr);
      if (event.events & EPOLLOUT) send(client);
      if (event.events != EPOLLOUT && client.stream) receive(client);
    }
  }

  void send(LoadClient& client) {
    if (!client.stream) connect(client);
    if (!client.stream->send(client.output)) {
      fail(client);
    } else if (client.awaits_room == client.output.empty()) {
      client.awaits_room = !client.awaits_room;
      watch(client, EPOLL_CTL_MOD);
    }
  }

  void receive(LoadClient& client) {
    auto& tally = workload_.tally;
    const auto answered_before = tally.counts.requests;
    if (!client.stream->receive(client.input) || !client.batch.check(client.input)) {
      fail(client);
      return;
    }
    if (tally.counts.requests == answered_before) return;
    now_ = Clock::now();
    tally.latencies.record(now_ - client.due, tally.counts.requests - answered_before);
    if (client.batch.done()) finish_batch(client);
  }

  // After an error the rest of a reply cannot be matched to its keys, so the client starts afresh.
  void fail(LoadClient& client) {
    client.stream.reset();
    client.input.clear();
    client.output.clear();
    if (client.batch.done()) return;
    client.batch.abandon();
    finish_batch(client);
  }

  void finish_batch(LoadClient& client) {
    if (client.batch.has_misses()) {
      client.due = now_ + from_seconds(options_.query_seconds);
      querying_.push_back(&client);
      return;
    }
    if (options_.reconnect) client.stream.reset();
    idle_.push_back(&client);
  }

  void connect(LoadClient& client) {
    client.stream.emplace(target_);
    client.awaits_room = false;
    watch(client, EPOLL_CTL_ADD);
  }

  void watch(LoadClient& client, int operation) {
    epoll_event event{.events = client.awaits_room ? EPOLLIN | EPOLLOUT : EPOLLIN + 0U,
                      .data = {.ptr = &client}};
    checked(::epoll_ctl(poller_.number(), operation, client.stream->descriptor(), &event), "epoll_ctl");
  }

  static LoadClient& take_first(std::deque<LoadClient*>& queue) {
    LoadClient& client = *queue.front();
    queue.pop_front();
    return client;
  }

  const LoadOptions& options_;
  Workload workload_;
  Target target_;
  Descriptor poller_{checked(::epoll_create1(0), "epoll_create1")};
  std::array<epoll_event, 256> events_{};
  std::deque<LoadClient> clients_;
  std::deque<LoadClient*> idle_;
  std::deque<LoadClient*> querying_;  // cache-aside clients that wait for their database, soonest first
  Clock::time_point now_;
  Clock::time_point deadline_;
  Clock::time_point next_batch_;
  std::uint64_t unsent_ = 0;
};

}  // namespace

void generate_load(const LoadOptions& options) {
  // The pauses let the runner read the other processes' counters while nothing is moving.
  const auto report = [&options](std::string_view line) {
    std::cout << line << '\n' << std::flush;
    if (options.handshake) std::cin.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  };
  constexpr auto unlimited = std::numeric_limits<std::uint64_t>::max();
  Driver driver(options);
  const auto warm_up = driver.run(options.warm_up, unlimited);
  if (options.handshake) report(warm_up);
  report(driver.run(options.seconds, options.requests > 0 ? options.requests : unlimited));
}

}  // namespace sluice::bench
