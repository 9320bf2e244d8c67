image:
  repository: sluice
  tag: ""  # the chart's appVersion when empty
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The route table, as text: --set-file table=sluice.yaml. The Service's ports and the probes follow it.
# A change reaches the running pods and is reloaded there; no pod restarts unless a port changes.
table: |
  state_dir: /var/lib/sluice
  admin: {listen: "0.0.0.0:9150"}
  pools:
    cache:
      protocol: redis
      data: cache
      discover: {srv: _redis._tcp.cache.default.svc.cluster.local}
  listeners:
    redis:
      listen: 0.0.0.0:6379
      auth: {password_file: password}
      routes: [{pool: cache}]

# Existing Secrets. Each of their keys becomes a file beside the table, for `password_file` and `tls`.
secrets: [sluice-auth]
env: []  # for ${NAME} in the table

replicas: 3
# The proxy takes its workers and its memory limit from these.
resources:
  requests: {cpu: "2", memory: 512Mi}
  limits: {cpu: "2", memory: 512Mi}

# A volume for each pod, in a StatefulSet, so that journals outlive a rollout or an eviction. Without it the
# pods are a Deployment, and a server that is down when one of them goes can come back with older values.
persistence:
  enabled: true
  size: 1Gi
  storageClass: ""  # the cluster's default when empty

log: {format: json, level: info}

# How long a stopping pod goes on as usual while the Service forgets it.
preStopSeconds: 5
# Keep this above preStopSeconds plus the table's shutdown.grace (25s unless set).
terminationGracePeriodSeconds: 35

service:
  type: ClusterIP
  annotations: {}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  rules: ""  # --set-file prometheusRule.rules=deploy/monitoring/alerts.yaml
  labels: {}

# Becomes a ConfigMap for Grafana's dashboard sidecar: --set-file dashboard=deploy/monitoring/dashboard.json
dashboard: ""

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
