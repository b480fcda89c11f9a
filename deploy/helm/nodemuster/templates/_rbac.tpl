{{/* A component's service account, and the binding of its ClusterRole. Takes (list $ component). */}}
{{- define "nodemuster.account" -}}
{{- $ := first . }}
{{- $account := printf "%s-%s" (include "nodemuster.name" $) (last .) }}
{{- $role := print $account (include "nodemuster.scope" $) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ toYaml $.Release.Namespace }}
  labels:
    {{- include "nodemuster.labels" $ | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "nodemuster.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ toYaml $.Release.Namespace }}}
{{- end }}
