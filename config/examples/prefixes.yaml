# yaml-language-server: $schema=../sluice.schema.json
# Sessions and job queues, which must not be lost, behind the same port as a cache.
pools:
  cache: {protocol: redis, data: cache, servers: ["cache-0:6379", "cache-1:6379"]}
  sessions: {protocol: redis, servers: ["sessions-0:6379", "sessions-1:6379"]}
  jobs: {protocol: redis, servers: ["jobs-0:6379"]}

listeners:
  app:
    listen: 127.0.0.1:6380
    routes:
      - {prefix: "session:", pool: sessions}
      - {prefix: "bull:", pool: jobs}
      - pool: cache
