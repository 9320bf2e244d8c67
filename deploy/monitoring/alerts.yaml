# Prometheus alert rules. docs/runbook.md says what to do for each.
# The proxies of one job and namespace are taken to be one fleet with one table.
groups:
  - name: sluice
    rules:
      - alert: SluiceHitRateLow
        expr: |
          sum by (namespace, job, pool) (rate(sluice_hits_total[5m]))
          / (sum by (namespace, job, pool) (rate(sluice_hits_total[5m]) + rate(sluice_misses_total[5m])) > 10)
          < 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The hit rate of pool {{ $labels.pool }} is {{ $value | humanizePercentage }}."

      - alert: SluiceHitRateFalling
        expr: |
          sum by (namespace, job, pool) (rate(sluice_hits_total[5m]))
          / (sum by (namespace, job, pool) (rate(sluice_hits_total[5m]) + rate(sluice_misses_total[5m])) > 10)
          < 0.85
          * sum by (namespace, job, pool) (rate(sluice_hits_total[1h] offset 15m))
          / sum by (namespace, job, pool) (
            rate(sluice_hits_total[1h] offset 15m) + rate(sluice_misses_total[1h] offset 15m))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The hit rate of pool {{ $labels.pool }} has fallen to {{ $value | humanizePercentage }}."

      - alert: SluiceServerDown
        expr: count by (namespace, job, pool, server) (sluice_server_up == 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.server }} in pool {{ $labels.pool }} is down. Proxies that say so: {{ $value }}."

      - alert: SluicePoolEmpty
        expr: count by (namespace, job, pool) (sluice_pool_servers == 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} has no servers. Proxies that say so: {{ $value }}."

      - alert: SluiceErrorsHigh
        expr: |
          sum by (namespace, job, pool) (rate(sluice_errors_total[5m]))
          / (sum by (namespace, job, pool) (rate(sluice_requests_total[5m])) > 1)
          > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to pool {{ $labels.pool }} get an error."

      - alert: SluiceLatencyHigh
        expr: |
          histogram_quantile(0.99,
            sum by (namespace, job, pool, le) (rate(sluice_request_duration_seconds_bucket[5m])))
          > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 latency of pool {{ $labels.pool }} is {{ $value | humanizeDuration }}."

      - alert: SluiceJournalFilling
        expr: |
          max by (namespace, job, server) (
            sluice_journal_keys / ignoring (pool, server) group_left sluice_journal_limit_keys)
          > 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The journal of {{ $labels.server }} is {{ $value | humanizePercentage }} full."

      - alert: SluiceReloadFailing
        expr: count by (namespace, job) (sluice_config_last_reload_successful == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The route table was refused and an older one is serving. Proxies affected: {{ $value }}."

      - alert: SluiceRingsDisagree
        expr: |
          count by (namespace, job, pool) (
            count_values by (namespace, job, pool) ("fingerprint", sluice_ring_fingerprint != 0))
          > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The proxies place the keys of pool {{ $labels.pool }} in {{ $value }} different ways."

      - alert: SluiceClientsDropped
        expr: |
          sum by (namespace, job, listener, cause) (
            rate(sluice_clients_dropped_total{cause=~"too_many_clients|no_descriptors|memory"}[5m]))
          > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Listener {{ $labels.listener }} is dropping clients: {{ $labels.cause }}."
