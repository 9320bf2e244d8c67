# yaml-language-server: $schema=../sluice.schema.json
# Add or remove a server and save: for ten minutes a moved key is fetched from its old server. Names keep
# a server's keys with it when only its address changes.
state_dir: /var/lib/sluice  # so that a restart does not end the window

pools:
  main:
    protocol: redis
    data: cache
    resize_window: 10m
    servers:
      - {name: a, address: "10.0.0.1:6379"}
      - {name: b, address: "10.0.0.2:6379"}
      - {name: c, address: "10.0.0.3:6379", weight: 2}

listeners:
  app:
    listen: 127.0.0.1:6380
    routes: [{pool: main}]
