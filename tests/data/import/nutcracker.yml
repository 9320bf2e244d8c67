sessions:
  listen: 0.0.0.0:22121
  redis: true
  redis_auth: hunter2
  hash_tag: "{}"
  timeout: 400
  auto_eject_hosts: true
  server_retry_timeout: 2000
  server_failure_limit: 2
  backlog: 1024
  servers:
   - 10.0.0.1:6379:1 first
   - 10.0.0.2:6379:3 second

pages:
  listen: /run/pages.sock 0660
  hash: crc32
  distribution: modula
  servers:
   - 10.0.0.10:11211:1
   - ::1:11212:1
   - 10.0.0.9:11211:2

legacy:
  listen: 127.0.0.1:22123
  hash: murmur
  servers:
   - 10.0.1.1:11211:1
   - 10.0.1.2:11211:1
