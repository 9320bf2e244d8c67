# yaml-language-server: $schema=../sluice.schema.json
# One application's Redis and Memcached, each sharded behind a local port. No policy, so replies are the
# servers' own.
admin: {listen: "127.0.0.1:9150"}

pools:
  redis:
    protocol: redis
    servers: ["redis-0:6379", "redis-1:6379", "redis-2:6379"]
  memcached:
    protocol: memcached
    servers: ["memcached-0:11211", "memcached-1:11211"]

listeners:
  redis:
    listen: 127.0.0.1:6379
    transactions: per_shard  # redis-py's plain pipeline and Django's set_many span servers
    routes: [{pool: redis}]
  memcached:
    listen: 127.0.0.1:11211
    routes: [{pool: memcached}]
