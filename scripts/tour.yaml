# The demo's route table. The tour fills in the addresses; edit its copy and Sluice reloads it.
state_dir: state
admin: {listen: "$admin", show_keys: true}

pools:
  redis:
    protocol: redis
    data: cache
    servers: $redis_servers
  redis-gutter: {protocol: redis, data: cache, servers: ["$redis_gutter"]}
  memcached:
    protocol: memcached
    servers: $memcached_servers
  memcached-gutter: {protocol: memcached, servers: ["$memcached_gutter"]}

listeners:
  redis:
    listen: "$redis_listener"
    routes:
      - {prefix: "plain:", pool: redis}
      - pool: redis
        failover: {gutter: redis-gutter, ttl: 10s}
        coalesce: {wait: 2s}
        hot_keys: {copies: 3}
  memcached:
    listen: "$memcached_listener"
    routes:
      - {prefix: "plain:", pool: memcached}
      - pool: memcached
        failover: {gutter: memcached-gutter, ttl: 10s}
        coalesce: {wait: 2s}
        hot_keys: {copies: 3}
