# promtool test rules deploy/monitoring/alerts_test.yaml
# Each test has series that must raise the alert, and near misses that must not.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a low hit rate, but not on a pool that is hardly read
    interval: 1m
    input_series:
      - {series: 'sluice_hits_total{pool="poor"}', values: 0+2400x40}
      - {series: 'sluice_misses_total{pool="poor"}', values: 0+3600x40}
      - {series: 'sluice_hits_total{pool="fair"}', values: 0+3600x40}
      - {series: 'sluice_misses_total{pool="fair"}', values: 0+2400x40}
      - {series: 'sluice_hits_total{pool="quiet"}', values: 0+1x40}
      - {series: 'sluice_misses_total{pool="quiet"}', values: 0+60x40}
    alert_rule_test:
      - {eval_time: 25m, alertname: SluiceHitRateLow}
      - {eval_time: 40m, alertname: SluiceHitRateFalling}
      - eval_time: 40m
        alertname: SluiceHitRateLow
        exp_alerts:
          - exp_labels: {pool: poor, severity: warning}
            exp_annotations: {summary: The hit rate of pool poor is 40%.}

  - name: a fall from 90% to 60%, but not to 85%
    interval: 1m
    input_series:
      - {series: 'sluice_hits_total{pool="fell"}', values: 0+9000x80 726000+6000x20}
      - {series: 'sluice_misses_total{pool="fell"}', values: 0+1000x80 84000+4000x20}
      - {series: 'sluice_hits_total{pool="dipped"}', values: 0+9000x80 728500+8500x20}
      - {series: 'sluice_misses_total{pool="dipped"}', values: 0+1000x80 81500+1500x20}
    alert_rule_test:
      - {eval_time: 80m, alertname: SluiceHitRateFalling}
      - eval_time: 92m
        alertname: SluiceHitRateFalling
        exp_alerts:
          - exp_labels: {pool: fell, severity: warning}
            exp_annotations: {summary: The hit rate of pool fell has fallen to 60%.}

  - name: one alert for a server however many proxies see it, and none for a blip
    interval: 1m
    input_series:
      - {series: 'sluice_server_up{instance="a",pool="main",server="dead:1"}', values: 1 0x5}
      - {series: 'sluice_server_up{instance="b",pool="main",server="dead:1"}', values: 1 0x5}
      - {series: 'sluice_server_up{instance="a",pool="main",server="blip:1"}', values: 1 1 1 1 0 1}
      - {series: 'sluice_pool_servers{instance="a",pool="main"}', values: 0 2x5}
      - {series: 'sluice_pool_servers{instance="a",pool="typo"}', values: 0x5}
    alert_rule_test:
      - eval_time: 4m
        alertname: SluiceServerDown
        exp_alerts:
          - exp_labels: {pool: main, server: "dead:1", severity: critical}
            exp_annotations: {summary: "dead:1 in pool main is down. Proxies that say so: 2."}
      - eval_time: 4m
        alertname: SluicePoolEmpty
        exp_alerts:
          - exp_labels: {pool: typo, severity: critical}
            exp_annotations: {summary: "Pool typo has no servers. Proxies that say so: 1."}

  - name: errors above one in a hundred
    interval: 1m
    input_series:
      - {series: 'sluice_requests_total{pool="bad"}', values: 0+1000x10}
      - {series: 'sluice_errors_total{pool="bad",cause="reply"}', values: 0+10x10}
      - {series: 'sluice_errors_total{pool="bad",cause="unreached"}', values: 0+40x10}
      - {series: 'sluice_requests_total{pool="good"}', values: 0+1000x10}
      - {series: 'sluice_errors_total{pool="good"}', values: 0+5x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: SluiceErrorsHigh
        exp_alerts:
          - exp_labels: {pool: bad, severity: critical}
            exp_annotations: {summary: 5% of the requests to pool bad get an error.}

  - name: two slow requests in a hundred, but not one in two hundred
    interval: 1m
    input_series:
      - {series: 'sluice_request_duration_seconds_bucket{pool="slow",le="0.02"}', values: 0+980x15}
      - {series: 'sluice_request_duration_seconds_bucket{pool="slow",le="0.18"}', values: 0+1000x15}
      - {series: 'sluice_request_duration_seconds_bucket{pool="slow",le="+Inf"}', values: 0+1000x15}
      - {series: 'sluice_request_duration_seconds_bucket{pool="fast",le="0.02"}', values: 0+995x15}
      - {series: 'sluice_request_duration_seconds_bucket{pool="fast",le="0.18"}', values: 0+1000x15}
      - {series: 'sluice_request_duration_seconds_bucket{pool="fast",le="+Inf"}', values: 0+1000x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: SluiceLatencyHigh
        exp_alerts:
          - exp_labels: {pool: slow, severity: warning}
            exp_annotations: {summary: The p99 latency of pool slow is 100ms.}

  - name: a journal is measured against its own proxy's limit
    interval: 1m
    input_series:
      - {series: 'sluice_journal_limit_keys{instance="a"}', values: 1000x5}
      - {series: 'sluice_journal_keys{instance="a",pool="main",server="full:1"}', values: 600x5}
      - {series: 'sluice_journal_limit_keys{instance="b"}', values: 9000x5}
      - {series: 'sluice_journal_keys{instance="b",pool="main",server="roomy:1"}', values: 600x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: SluiceJournalFilling
        exp_alerts:
          - exp_labels: {server: "full:1", severity: critical}
            exp_annotations: {summary: "The journal of full:1 is 60% full."}

  - name: a refused table, until a good one loads
    interval: 1m
    input_series:
      - {series: 'sluice_config_last_reload_successful{instance="a"}', values: 0x7 1x3}
    alert_rule_test:
      - {eval_time: 9m, alertname: SluiceReloadFailing}
      - eval_time: 6m
        alertname: SluiceReloadFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The route table was refused and an older one is serving. Proxies affected: 1."}

  - name: rings that stay different, but not during a rollout or between fleets
    interval: 1m
    input_series:
      - {series: 'sluice_ring_fingerprint{job="x",instance="a",pool="split"}', values: 281474976710655x10}
      - {series: 'sluice_ring_fingerprint{job="x",instance="b",pool="split"}', values: 281474976710654x10}
      - {series: 'sluice_ring_fingerprint{job="x",instance="a",pool="rolled"}', values: 7x4 8x5}
      - {series: 'sluice_ring_fingerprint{job="x",instance="b",pool="rolled"}', values: 7x7 8x2}
      - {series: 'sluice_ring_fingerprint{job="y",instance="c",pool="rolled"}', values: 9x10}
    alert_rule_test:
      - eval_time: 7m
        alertname: SluiceRingsDisagree
        exp_alerts:
          - exp_labels: {job: x, pool: split, severity: critical}
            exp_annotations: {summary: The proxies place the keys of pool split in 2 different ways.}

  - name: clients dropped for want of room, but not for being stuck
    interval: 1m
    input_series:
      - {series: 'sluice_clients_dropped_total{listener="app",cause="memory"}', values: 0+1x15}
      - {series: 'sluice_clients_dropped_total{listener="app",cause="stuck"}', values: 0+1x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: SluiceClientsDropped
        exp_alerts:
          - exp_labels: {listener: app, cause: memory, severity: warning}
            exp_annotations: {summary: "Listener app is dropping clients: memory."}
