// Every metric. docs/metrics.md lists the same ones, and a test holds the two together.
#include "config/text.h"
#include "proxy/admin/exposition.h"
#include "proxy/admin/reports.h"
#include "routing/core/memory.h"

namespace sluice::admin {
namespace {

using config::escaped;
using routing::ListenerCounters;
using routing::RouteCounters;
using routing::ServerCounters;
using SharedSurvey = std::shared_ptr<const Survey>;

// One sample for each of an array of counters.
template <class Counters, std::size_t Size>
void add_by_cause(Samples& samples, const routing::PerWorker<Counters>& workers,
                  std::array<routing::Counter, Size> Counters::* counters,
                  const std::array<std::string_view, Size>& causes) {
  for (std::size_t i = 0; i < Size; ++i) {
    const auto total = workers.sum([&](const Counters& each) -> const auto& { return (each.*counters)[i]; });
    samples.add(total, {{"cause", std::string(causes[i])}});
  }
}

void add_process_metrics(Document& document, const Process& process, const Survey& survey) {
  const auto family = [&](MetricType type, const char* name, const char* help, const auto& fill) {
    prometheus::MetricFamily made{name, help, type, {}};
    Samples samples(made, {});
    fill(samples);
    std::string text;
    serialize_family(std::move(made), true, text);
    document.add(std::move(text));
  };
  const auto single = [&](MetricType type, const char* name, const char* help, auto value,
                          const Labels& labels) {
    family(type, name, help, [&](Samples& samples) { samples.add(value, labels); });
  };
  const auto gauge = [&](const char* name, const char* help, auto value) {
    single(MetricType::Gauge, name, help, value, {});
  };
  const auto& snapshot = survey.snapshot;
  const auto& plan = *snapshot.plan;

  single(MetricType::Gauge, "sluice_build_info", "Always 1.", 1, {{"version", SLUICE_VERSION}});
  gauge("sluice_start_time_seconds", "When the process started, in Unix time.",
        std::chrono::system_clock::to_time_t(process.started));
  gauge("sluice_ready", "1 while serving and not shutting down.", snapshot.ready);
  gauge("sluice_workers", "Threads that serve clients.", process.shared.workers);
  single(MetricType::Counter, "sluice_cpu_seconds_total", "Processor time used.", processor_seconds(), {});
  if (const auto resident = resident_bytes())
    gauge("sluice_memory_resident_bytes", "Resident memory.", *resident);
  gauge("sluice_memory_limit_bytes", "The limit on the process's memory.", plan.budget.memory);
  gauge("sluice_buffer_bytes", "Memory in buffers and requests.", memory::in_use());
  gauge("sluice_buffer_limit_bytes", "The most that buffers and requests may take.", plan.budget.buffers);
  gauge("sluice_client_limit", "The most client connections.", plan.table->limits.clients);
  gauge("sluice_journal_limit_keys", "The most keys in one server's journal.",
        plan.table->limits.journal_keys);
  std::size_t orphaned = 0;
  for (const auto& journal : plan.orphaned_journals) orphaned += journal->size();
  gauge("sluice_journal_orphaned_keys", "Journaled keys of servers that have left the table.", orphaned);
  family(MetricType::Counter, "sluice_config_reloads_total", "Reloads of the route table.",
         [&](Samples& samples) {
           samples.add(snapshot.reloads_ok, {{"result", "ok"}});
           samples.add(snapshot.reloads_failed, {{"result", "error"}});
         });
  gauge("sluice_config_last_reload_successful", "0 while an older table serves because the file was refused.",
        snapshot.last_reload_ok);
  single(MetricType::Counter, "sluice_discovery_failures_total", "Look-ups of servers that failed.",
         snapshot.failed_lookups, {});
}

void add_listener_metrics(Document& document, const SharedSurvey& survey) {
  using Row = const routing::ListenerPlan*;
  Families<Row> families(document, {survey, &survey->listeners},
                         [](const Row& row) { return Labels{{"listener", escaped(row->settings->name)}}; });
  const auto sum = [](routing::Counter ListenerCounters::* counter) {
    return [counter](Row row, Samples& samples) { samples.add(row->counters->sum(counter)); };
  };
  families.gauge("sluice_client_connections", "Clients connected now.", sum(&ListenerCounters::clients));
  families.counter("sluice_clients_accepted_total", "Client connections accepted.",
                   sum(&ListenerCounters::accepted));
  families.counter("sluice_clients_dropped_total", "Clients that the proxy refused or closed.",
                   [](Row row, Samples& samples) {
                     add_by_cause(samples, *row->counters, &ListenerCounters::evictions,
                                  routing::eviction_names);
                   });
  families.counter("sluice_auth_failures_total", "Wrong credentials from clients.",
                   sum(&ListenerCounters::auth_failures));
  families.counter("sluice_local_requests_total", "Requests that took no route.",
                   sum(&ListenerCounters::local_requests));
  families.counter("sluice_local_errors_total", "Errors in reply to requests that took no route.",
                   sum(&ListenerCounters::local_errors));
}

void add_route_metrics(Document& document, const SharedSurvey& survey) {
  Families<RouteRow> families(document, {survey, &survey->routes}, [](const RouteRow& row) {
    return Labels{{"listener", escaped(row.listener->name)},
                  {"route", escaped(row.settings->prefix)},
                  {"pool", escaped(row.settings->pool)}};
  });
  const auto sum = [](routing::Counter RouteCounters::* counter) {
    return [counter](const RouteRow& row, Samples& samples) { samples.add(row.stats->workers.sum(counter)); };
  };
  families.counter("sluice_requests_total", "Requests; one with many keys counts once.",
                   sum(&RouteCounters::requests));
  families.counter("sluice_hits_total", "Keys read and found.", sum(&RouteCounters::hits));
  families.counter("sluice_misses_total", "Keys read and not found.", sum(&RouteCounters::misses));
  families.counter("sluice_errors_total", "Requests that got an error.",
                   [](const RouteRow& row, Samples& samples) {
                     for (const auto& [cause, counter] : error_causes)
                       samples.add(row.stats->workers.sum(counter), {{"cause", cause}});
                   });
  families.counter(
      "sluice_policy_effects_total", "What the route's policies did.",
      [](const RouteRow& row, Samples& samples) {
        row.stats->each_effect([&](std::string_view policy, std::string_view effect, std::uint64_t total) {
          samples.add(total, {{"policy", std::string(policy)}, {"effect", std::string(effect)}});
        });
      });
  families.histogram("sluice_request_duration_seconds", "From reading a request to having its reply.",
                     [](const RouteRow& row) { return Latency().add(row.stats->workers); });
}

void add_pool_metrics(Document& document, const SharedSurvey& survey) {
  using Row = const routing::PoolPlan*;
  Families<Row> families(document, {survey, &survey->pools},
                         [](const Row& row) { return Labels{{"pool", escaped(row->settings->name)}}; });
  families.gauge("sluice_pool_servers", "Members of the pool.",
                 [](Row row, Samples& samples) { samples.add(row->states.size()); });
  families.gauge("sluice_ring_fingerprint", "Equal in proxies that send every key to the same address.",
                 [](Row row, Samples& samples) { samples.add(ring_fingerprint(*row)); });
}

void add_server_metrics(Document& document, const SharedSurvey& survey) {
  Families<ServerRow> families(document, {survey, &survey->servers}, [](const ServerRow& row) {
    return Labels{{"pool", escaped(row.state->pool)}, {"server", escaped(row.state->address.text())}};
  });
  const auto sum = [](routing::Counter ServerCounters::* counter) {
    return
        [counter](const ServerRow& row, Samples& samples) { samples.add(row.state->counters.sum(counter)); };
  };
  families.gauge("sluice_server_up", "1 while the server gets requests.",
                 [](const ServerRow& row, Samples& samples) { samples.add(row.state->health.up()); });
  families.gauge("sluice_server_share_ratio", "The server's share of its pool's keys.",
                 [](const ServerRow& row, Samples& samples) { samples.add(row.share); });
  families.gauge("sluice_server_connections", "Connections open to the server.",
                 sum(&ServerCounters::connections));
  families.gauge("sluice_server_queued_requests", "Requests waiting for the server.",
                 sum(&ServerCounters::queued));
  families.counter("sluice_server_faults_total", "Connections to the server that failed.",
                   [](const ServerRow& row, Samples& samples) {
                     add_by_cause(samples, row.state->counters, &ServerCounters::faults,
                                  routing::fault_names);
                   });
  families.gauge("sluice_journal_keys", "Keys to delete from the server before it serves them again.",
                 [](const ServerRow& row, Samples& samples) { samples.add(row.state->journal->size()); });
  families.counter("sluice_journal_replayed_keys_total", "Journaled keys deleted from the server.",
                   sum(&ServerCounters::replayed_keys));
  families.histogram("sluice_server_duration_seconds", "From queueing a request for the server to its reply.",
                     [](const ServerRow& row) { return Latency().add(row.state->counters); });
}

}  // namespace

Document metrics_report(const Process& process, routing::Snapshot snapshot) {
  const auto survey = std::make_shared<const Survey>(std::move(snapshot));
  Document document;
  add_process_metrics(document, process, *survey);
  add_listener_metrics(document, survey);
  add_route_metrics(document, survey);
  add_pool_metrics(document, survey);
  add_server_metrics(document, survey);
  return document;
}

}  // namespace sluice::admin
