apiVersion: v1
kind: Service
metadata:
  name: {{ include "sluice.name" . }}
  labels: {{- include "sluice.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "sluice.selector" . | nindent 4 }}
  ports:
    {{- range (include "sluice.ports" . | fromYaml).listeners }}
    - {name: tcp-{{ . }}, port: {{ . }}, targetPort: tcp-{{ . }}}
    {{- end }}
---
# The admin port has a Service of its own, so that a load balancer never publishes it.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sluice.name" . }}-admin
  labels:
    {{- include "sluice.labels" . | nindent 4 }}
    app.kubernetes.io/component: admin
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "sluice.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: {{ (include "sluice.ports" . | fromYaml).admin }}, targetPort: admin}
