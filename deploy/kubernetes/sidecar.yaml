# Sluice as a native sidecar (Kubernetes 1.29 or later). It starts before the application and stops after it,
# and the two meet at a Unix socket on a shared volume.
apiVersion: v1
kind: ConfigMap
metadata:
  name: app-sluice
data:
  sluice.yaml: |
    workers: 1
    # An emptyDir: it outlasts a crash of the proxy, but not the pod. With failover, replicas, warm_up or
    # resize_window, a pod that goes during an outage takes its journal along, and a server can come back with
    # older values. For those, give it a volume that lasts, or use a shared tier.
    state_dir: /var/lib/sluice
    admin: {listen: "0.0.0.0:9150"}
    shutdown: {grace: 5s}
    pools:
      cache:
        protocol: redis
        data: cache
        # The port named "redis" of a headless Service in front of a StatefulSet.
        discover: {srv: _redis._tcp.cache.default.svc.cluster.local}
    listeners:
      app:
        listen: unix:/run/sluice/redis.sock
        mode: "0660"
        routes: [{pool: cache}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 2
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9150"
    spec:
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532  # every container joins this group, which owns the socket
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: sluice
          image: sluice:0.1.0
          restartPolicy: Always  # makes it a sidecar
          ports:
            - {name: sluice-admin, containerPort: 9150}
          startupProbe:  # the application starts once this passes
            httpGet: {path: /readyz, port: sluice-admin}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: sluice-admin}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sluice-table, mountPath: /etc/sluice, readOnly: true}
            - {name: sluice-socket, mountPath: /run/sluice}
            - {name: sluice-state, mountPath: /var/lib/sluice}
      containers:
        - name: app  # stands for your application
          image: redis:7.4-alpine
          command: [redis-cli, -s, /run/sluice/redis.sock, -r, "-1", -i, "1", INCR, visits]
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sluice-socket, mountPath: /run/sluice}
      volumes:
        - {name: sluice-table, configMap: {name: app-sluice}}
        - {name: sluice-socket, emptyDir: {medium: Memory}}
        - {name: sluice-state, emptyDir: {}}
