# yaml-language-server: $schema=../sluice.schema.json
# Proxies that many applications reach over the network, in front of a headless Kubernetes Service.
state_dir: /var/lib/sluice
admin: {listen: "0.0.0.0:9150"}
limits: {memory: 1GiB, clients: 50000}

pools:
  main:
    protocol: redis
    data: cache
    discover: {srv: _redis._tcp.cache.default.svc.cluster.local}
    resize_window: 5m

listeners:
  apps:
    listen: 0.0.0.0:6379
    auth: {password: "${CLIENT_PASSWORD}"}
    routes:
      - pool: main
        failover: {}  # no gutter: a down server's keys miss
