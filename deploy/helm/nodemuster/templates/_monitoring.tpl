{{/*
A file of rules or a dashboard, with the label `cluster` renamed. Takes (list $ path).

The word is also a component, a dashboard's variable and the start of some rules' names. The
files set the label apart by writing it only straight after `(`, `{`, `,` or `labels.`.
*/}}
{{- define "nodemuster.withClusterLabel" -}}
{{- $ := first . }}
{{- regexReplaceAll `([({,]|[lL]abels\.)cluster([^:\w])` ($.Files.Get (last .)) (print "${1}" $.Values.clusterLabel "${2}") }}
{{- end }}

{{/* Takes (list $ path). A table's column order names the label too. */}}
{{- define "nodemuster.dashboard" -}}
{{- $ := first . }}
{{- $json := include "nodemuster.withClusterLabel" . | replace `"cluster": 0` (printf "%q: 0" $.Values.clusterLabel) }}
{{- with $.Values.prometheusRule.runbookBaseUrl }}
{{- $json = replace `"docs"` (trimSuffix "/" . | quote) $json }}
{{- end }}
{{- $json }}
{{- end }}

{{/* Changes one alert of the rule file, in place, as the values ask. Takes (list $ alert). */}}
{{- define "nodemuster.adaptAlert" -}}
{{- $ := first . }}{{ $labels := (last .).labels }}{{ $annotations := (last .).annotations }}
{{- $values := $.Values.prometheusRule }}
{{- with get ($values.severities | default dict) $labels.severity }}
{{- $_ := set $labels "severity" . }}
{{- end }}
{{- if $values.namespaceLabel }}
{{- /* A `require` rule's glob stands in `ds_namespace` too, and is no namespace. */}}
{{- $_ := set $labels "namespace" (printf `{{ or $labels.ds_namespace $labels.helper_namespace | reReplaceAll "^(|.*[^a-z0-9-].*)$" %q }}` $.Release.Namespace) }}
{{- end }}
{{- range $name, $value := $values.alertLabels }}
{{- $_ := set $labels $name $value }}
{{- end }}
{{- with $values.runbookBaseUrl }}
{{- $_ := set $annotations "runbook_url" (print (trimSuffix "/" .) (trimPrefix "docs" $annotations.runbook_url)) }}
{{- end }}
{{- with $values.dashboardUrl }}
{{- $_ := set $annotations "dashboard_url" (print (trimSuffix "/" .) $annotations.dashboard_url) }}
{{- end }}
{{- if ne $.Release.Namespace "nodemuster" }}
{{- $_ := set $annotations "description" (replace "--installed-config" (print "--installed-config=" $.Release.Namespace) $annotations.description) }}
{{- end }}
{{- end }}

{{/* The list of rule groups. Takes $. */}}
{{- define "nodemuster.ruleGroups" -}}
{{- $disabled := .Values.prometheusRule.disabled | default list }}
{{- $nodeAlerts := dict "page" "NodemusterNodeDaemonsDown" "ticket" "NodemusterNodeGaps" }}
{{- $groups := list }}{{ $alerts := list }}
{{- range $group := (include "nodemuster.withClusterLabel" (list . "files/rules.yaml") | fromYaml).groups }}
{{- $rules := list }}
{{- range .rules }}
{{- $alert := .alert | default "" }}
{{- if $alert }}
{{- $alerts = append $alerts $alert }}
{{- include "nodemuster.adaptAlert" (list $ .) }}
{{- else if eq .record "node:nodemuster_gaps:count" }}
{{- /* This hands gaps to a node's alert. Without that alert they stay with their daemons'. */}}
{{- $alert = get $nodeAlerts .labels.severity }}
{{- end }}
{{- if not (and $alert (has $alert $disabled)) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- /* That group would report `cluster` as silent for ever. */}}
{{- if and $rules (or $.Values.cluster.enabled (ne .name "nodemuster-cluster")) }}
{{- $groups = append $groups (set $group "rules" $rules) }}
{{- end }}
{{- end }}
{{- range $disabled }}
{{- if not (has . $alerts) }}
{{- fail (printf "prometheusRule.disabled: no alert is called %q; there are %s" . (join ", " $alerts)) }}
{{- end }}
{{- end }}
{{- toYaml $groups }}
{{- end }}
