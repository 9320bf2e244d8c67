# yaml-language-server: $schema=../sluice.schema.json
# Clients only read. The proxy loads a missing product from its service, at most 32 at a time.
pools:
  main: {protocol: redis, data: cache, servers: ["cache-0:6379", "cache-1:6379"]}

listeners:
  app:
    listen: 127.0.0.1:6380
    routes:
      - prefix: "product:"
        pool: main
        origin:
          url: "http://catalog:8080/cache/{key}"
          ttl: 5m
          negative_ttl: 10s
          concurrency: 32
      - pool: main
