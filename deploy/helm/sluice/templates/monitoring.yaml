{{- $labels := include "sluice.labels" . }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "sluice.name" . }}
  labels: {{- merge (fromYaml $labels) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
      app.kubernetes.io/component: admin
  endpoints:
    - {port: admin, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
{{- with .Values.prometheusRule.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "sluice.name" $ }}
  labels: {{- merge (fromYaml $labels) $.Values.prometheusRule.labels | toYaml | nindent 4 }}
spec: {{- nindent 2 . }}
{{- end }}
{{- with .Values.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sluice.name" $ }}-dashboard
  labels:
    {{- $labels | nindent 4 }}
    grafana_dashboard: "1"
data: {{- dict "sluice.json" . | toYaml | nindent 2 }}
{{- end }}
