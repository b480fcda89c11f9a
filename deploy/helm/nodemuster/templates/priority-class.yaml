{{- if not .Values.priorityClassName -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "nodemuster.name" . }}{{ include "nodemuster.scope" . }}
  labels:
    {{- include "nodemuster.labels" . | nindent 4 }}
description: No workload can preempt nodemuster, and nodemuster preempts none.
# The highest value that Kubernetes does not keep for itself.
value: 1000000000
preemptionPolicy: Never
{{- end }}
