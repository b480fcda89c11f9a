{{/*
A file of rules or a dashboard, with the label `cluster` renamed. Takes (list $ path).

The word is also a component, a dashboard's variable and the start of some rules' names. The
files set the label apart by writing it only straight after `(`, `{`, `,` or `$labels.`.
*/}}
{{- define "nodemuster.withClusterLabel" -}}
{{- $ := first . }}
{{- regexReplaceAll `([({,]|labels\.)cluster([^:\w])` ($.Files.Get (last .)) (print "${1}" $.Values.clusterLabel "${2}") }}
{{- end }}
