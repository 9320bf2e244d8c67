# Sluice in front of three Redis and two Memcached servers, with Prometheus and Grafana. Ports are published
# on loopback only. From the repository's root: docker compose -f deploy/compose/compose.yaml up --build
name: sluice

x-redis: &redis
  image: redis:7.4-alpine
  command: [redis-server, --save, "", --maxmemory, 128mb, --maxmemory-policy, allkeys-lru]

services:
  sluice:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    image: sluice:0.1.0
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 512m
    stop_grace_period: 30s
    ports: ["127.0.0.1:6380:6380", "127.0.0.1:11212:11212", "127.0.0.1:9150:9150"]
    volumes:
      # The directory, not the file: an editor's rename would not reach a mounted file.
      - ./sluice:/etc/sluice:ro
      - journals:/var/lib/sluice

  redis-0: *redis
  redis-1: *redis
  redis-2: *redis
  memcached-0: {image: "memcached:1.6-alpine"}
  memcached-1: {image: "memcached:1.6-alpine"}

  prometheus:
    image: prom/prometheus:v2.53.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:11.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/sluice.json
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/sluice.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/sluice.yaml:ro
      - ../monitoring/dashboard.json:/etc/grafana/dashboards/sluice.json:ro

volumes:
  journals:
