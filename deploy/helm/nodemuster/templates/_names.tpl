{{/* The stem of every name in the release's namespace. */}}
{{- define "nodemuster.name" -}}
{{- if contains "nodemuster" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name }}-nodemuster
{{- end -}}
{{- end }}

{{/*
Ends the name of every object outside the release's namespace. Helm keeps release names
unique only within a namespace, so two releases would otherwise claim the same ClusterRole.
*/}}
{{- define "nodemuster.scope" -}}
{{- if ne .Release.Namespace "nodemuster" }}.{{ .Release.Namespace }}{{ end -}}
{{- end }}

{{/* The labels that select the release's pods. */}}
{{- define "nodemuster.selector" -}}
app.kubernetes.io/name: nodemuster
app.kubernetes.io/instance: {{ toYaml .Release.Name }}
{{- end }}

{{- define "nodemuster.labels" -}}
{{- $chart := printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-_." }}
{{- $own := dict "app.kubernetes.io/managed-by" .Release.Service "helm.sh/chart" $chart -}}
{{ include "nodemuster.selector" . }}
{{ merge $own (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* The chart's labels and a user's, whose keys win. Takes (list $ labels). */}}
{{- define "nodemuster.labelsWith" -}}
{{ merge (dict) (last . | default dict) (include "nodemuster.labels" (first .) | fromYaml) | toYaml }}
{{- end }}

{{- define "nodemuster.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}
