# Edit this while the containers run: the proxy reloads it.
state_dir: /var/lib/sluice
admin: {listen: "0.0.0.0:9150", show_keys: true}

pools:
  redis:
    protocol: redis
    data: cache
    servers: ["redis-0:6379", "redis-1:6379", "redis-2:6379"]
  memcached:
    protocol: memcached
    servers: ["memcached-0:11211", "memcached-1:11211"]

# No passwords, because only this machine and the other containers can reach these ports.
listeners:
  redis:
    listen: 0.0.0.0:6380
    auth: none
    routes: [{pool: redis}]
  memcached:
    listen: 0.0.0.0:11212
    auth: none
    routes: [{pool: memcached}]
