# Sluice's route table. The proxy reloads it when it changes.
#   Check it:  sluice check /etc/sluice/sluice.yaml
#   Start:     systemctl enable --now sluice
#   Watch:     sluice top
state_dir: /var/lib/sluice  # keep this line: journals and resize windows outlast a restart there
admin: {listen: "127.0.0.1:9150"}

pools:
  main:
    protocol: redis  # or memcached
    # data: cache    # if every key can be lost; needed to change the servers with no restart
    servers:
      - 127.0.0.1:6379

listeners:
  app:
    listen: 127.0.0.1:6380  # or unix:/run/sluice/redis.sock
    routes:
      - pool: main
