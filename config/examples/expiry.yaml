# yaml-language-server: $schema=../sluice.schema.json
# House rules for a shared cache: everything expires, and not all at once; a delete is repeated in case a
# lagging database replica refilled the key; one batch job cannot crowd out the rest.
pools:
  main: {protocol: memcached, servers: ["cache-0:11211", "cache-1:11211"]}

listeners:
  app:
    listen: 127.0.0.1:11211
    routes:
      - &rules
        pool: main
        ttl: {default: 1h, max: 1d, jitter: 10%}
        delete_again: 2s
      - <<: *rules
        prefix: "report:"
        rate_limit: {per_second: 500, burst: 2000}
