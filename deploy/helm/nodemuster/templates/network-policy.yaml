{{- if .Values.networkPolicy.enabled -}}
{{- if .Values.hostNetwork }}
{{- fail "networkPolicy.enabled would protect nothing: a NetworkPolicy does not apply to pods with hostNetwork" }}
{{- end }}
{{- $ports := .Values.networkPolicy.apiServerPorts }}
{{- if .Values.apiServer.host }}
{{- $ports = list .Values.apiServer.port }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "nodemuster.name" . }}
  namespace: {{ toYaml .Release.Namespace }}
  labels:
    {{- include "nodemuster.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "nodemuster.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: metrics
      {{- with .Values.networkPolicy.from }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports:
        {{- range $ports }}
        - port: {{ . }}
        {{- end }}
      {{- with .Values.networkPolicy.to }}
      to:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    # The API server may be known by a name.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
{{- end }}
