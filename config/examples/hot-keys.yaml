# yaml-language-server: $schema=../sluice.schema.json
# A few keys take most of the reads. Repeats are answered from memory, the rest are spread over three
# servers, and when a key expires one reader rebuilds it while the others wait.
pools:
  main:
    protocol: redis
    data: cache
    servers: ["cache-0:6379", "cache-1:6379", "cache-2:6379", "cache-3:6379"]

listeners:
  app:
    listen: 127.0.0.1:6380
    routes:
      - pool: main
        near_cache: {max_staleness: 1s, size: 64MiB}
        coalesce: {wait: 500ms, early_refresh: true}
        hot_keys: {copies: 3, pin: ["flags:*"]}
