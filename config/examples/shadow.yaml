# yaml-language-server: $schema=../sluice.schema.json
# Try a candidate fleet on the traffic of a tenth of the keys. Clients never see its replies.
pools:
  main: {protocol: redis, servers: ["redis-0:6379", "redis-1:6379"]}
  candidate: {protocol: redis, data: cache, servers: ["valkey-0:6379"]}

listeners:
  app:
    listen: 127.0.0.1:6380
    routes:
      - pool: main
        shadow: {pool: candidate, percent: 10}
