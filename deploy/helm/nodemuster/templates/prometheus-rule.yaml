{{- if .Values.prometheusRule.enabled -}}
{{- $rules := include "nodemuster.withClusterLabel" (list . "files/rules.yaml") }}
{{- with .Values.prometheusRule.runbookBaseUrl }}
{{- $rules = replace "runbook_url: docs/" (printf "runbook_url: %s/" (trimSuffix "/" .)) $rules }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "nodemuster.name" . }}
  namespace: {{ toYaml .Release.Namespace }}
  labels:
    {{- include "nodemuster.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  groups:
    {{- range (fromYaml $rules).groups }}
    {{- /* That group would report `cluster` as silent for ever. */}}
    {{- if or $.Values.cluster.enabled (ne .name "nodemuster-cluster") }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
