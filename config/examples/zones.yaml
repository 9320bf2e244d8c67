# yaml-language-server: $schema=../sluice.schema.json
# A full copy in each of two zones. Every proxy writes both, and reads its own zone while that is healthy.
state_dir: /var/lib/sluice  # so that writes that a zone missed outlast a restart

x-zone: &zone
  protocol: redis
  data: cache
  timeout: 200ms

pools:
  east: {<<: *zone, servers: ["east-0:6379", "east-1:6379"]}
  west: {<<: *zone, servers: ["west-0:6379", "west-1:6379"]}

listeners:
  app:
    listen: 127.0.0.1:6380
    routes:
      - pool: "${NEAR_ZONE:-east}"
        replicas: {pools: ["${FAR_ZONE:-west}"]}  # counters and locks live in east, the first by name
