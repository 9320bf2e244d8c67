# yaml-language-server: $schema=../sluice.schema.json
# Plain clients in front of a Redis Cluster and of masters under Sentinel.
pools:
  catalog:
    protocol: redis
    cluster: ["cluster-0.example.com:6379", "cluster-1.example.com:6379"]
    auth: {user: app, password: "${REDIS_PASSWORD}"}
    tls: true
  sessions:
    protocol: redis
    sentinel:
      addresses: ["sentinel-0:26379", "sentinel-1:26379", "sentinel-2:26379"]
      masters: [sessions-a, sessions-b]

listeners:
  app:
    listen: unix:/run/sluice/redis.sock
    mode: "0660"
    routes:
      - {prefix: "session:", pool: sessions}
      - {pool: catalog, read_from: replica}  # may return older values
