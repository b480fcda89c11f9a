{{- if .Values.cluster.enabled -}}
{{- if and .Values.hostNetwork (eq (int .Values.cluster.port) (int .Values.agent.port)) }}
{{- fail "cluster.port must differ from agent.port: under hostNetwork both pods listen on one node" }}
{{- end }}
{{- $ownAgents := printf "app.kubernetes.io/name=nodemuster,app.kubernetes.io/component=agent,app.kubernetes.io/instance=%s" .Release.Name -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "nodemuster.name" . }}-cluster
  namespace: {{ toYaml .Release.Namespace }}
  labels:
    {{- include "nodemuster.labels" . | nindent 4 }}
    app.kubernetes.io/component: cluster
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "nodemuster.selector" . | nindent 6 }}
      app.kubernetes.io/component: cluster
  # With a surge, the anti-affinity below would stall an upgrade on a one-node cluster.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      {{- include "nodemuster.podMetadata" (list . "cluster") | nindent 6 }}
    spec:
      {{- include "nodemuster.podSpec" (list . "cluster") | nindent 6 }}
        # The scheduler would put a pod that tolerates everything straight back on the lost or
        # draining node. The evicted pod is still there, terminating, and keeps its successor off.
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "nodemuster.selector" . | nindent 18 }}
                  app.kubernetes.io/component: cluster
      # Eviction obeys the first toleration that matches a taint, so the timed ones come first.
      tolerations:
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
        - operator: Exists
      containers:
        - name: cluster
          {{- include "nodemuster.container" (list . "cluster") | nindent 10 }}
            - {{ print "--agent-selector=" (.Values.cluster.agentSelector | default $ownAgents) | quote }}
          {{- if .Values.apiServer.host }}
          env:
            {{- include "nodemuster.apiServerEnv" . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/nodemuster, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ include "nodemuster.name" . }}
{{- end }}
