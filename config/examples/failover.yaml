# yaml-language-server: $schema=../sluice.schema.json
# While a server is down its keys live briefly in the gutter, and what was written meanwhile is deleted
# from it before it serves again.
state_dir: /var/lib/sluice  # so that the proxy remembers those keys through its own restart

pools:
  main:
    protocol: memcached
    servers: ["cache-0:11211", "cache-1:11211", "cache-2:11211"]
    timeout: 250ms
  gutter: {protocol: memcached, servers: ["gutter-0:11211"]}

listeners:
  app:
    listen: 127.0.0.1:11211
    routes:
      - pool: main
        failover: {gutter: gutter, ttl: 10s}
