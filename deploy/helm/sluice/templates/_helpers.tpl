{{- define "sluice.name" -}}
{{- ternary .Release.Name (printf "%s-sluice" .Release.Name) (contains "sluice" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "sluice.selector" -}}
app.kubernetes.io/name: sluice
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sluice.labels" -}}
{{ include "sluice.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The port of an address that other pods can reach. Takes the key's name and its value. */}}
{{- define "sluice.port" -}}
{{- $address := index . 1 | toString -}}
{{- if not (regexMatch `^(0\.0\.0\.0|\[::\]|\$\{\w+\}):[0-9]+$` $address) -}}
{{- fail (printf "table: %s must be 0.0.0.0:PORT or [::]:PORT, so that it can be reached from outside the pod" (first .)) -}}
{{- end -}}
{{- regexFind "[0-9]+$" $address -}}
{{- end }}

{{/* The table's ports, as YAML. It fails for the mistakes that would only show as a pod that never gets ready,
or as a lost journal. */}}
{{- define "sluice.ports" -}}
{{- $table := fromYaml .Values.table -}}
{{- with $table.Error }}{{ fail (printf "table: %s" .) }}{{ end -}}
{{- if and .Values.persistence.enabled (not (hasPrefix "/var/lib/sluice" (toString $table.state_dir))) -}}
{{- fail "table: add `state_dir: /var/lib/sluice`, where each pod's volume is, or set persistence.enabled=false" -}}
{{- end -}}
admin: {{ include "sluice.port" (list "admin.listen" ($table.admin).listen) }}
listeners:
{{- range $name, $listener := required "table: it has no listeners" $table.listeners }}
{{- if not (or $listener.auth ($listener.tls).ca) }}
{{- fail (printf "table: listeners.%s needs `auth` with a password, `tls.ca` for client certificates, or `auth: none`" $name) }}
{{- end }}
  - {{ include "sluice.port" (list (printf "listeners.%s.listen" $name) $listener.listen) }}
{{- end }}
{{- end }}
