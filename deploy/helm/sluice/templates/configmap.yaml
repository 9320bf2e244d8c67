apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sluice.name" . }}
  labels: {{- include "sluice.labels" . | nindent 4 }}
data: {{- dict "sluice.yaml" .Values.table | toYaml | nindent 2 }}
