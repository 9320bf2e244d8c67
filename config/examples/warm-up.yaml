# yaml-language-server: $schema=../sluice.schema.json
# Move to a new fleet with no cold start. Remove `warm_up` and the old pool once the hit rate has settled.
state_dir: /var/lib/sluice  # so that deletes that the old pool missed outlast a restart

pools:
  new: {protocol: memcached, servers: ["new-0:11211", "new-1:11211", "new-2:11211"]}
  old: {protocol: memcached, servers: ["old-0:11211", "old-1:11211"]}

listeners:
  app:
    listen: 127.0.0.1:11211
    routes:
      - pool: new
        warm_up: {from: old, ttl: 1h}
