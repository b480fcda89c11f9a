{{- if and .Values.cluster.enabled (.Values.nodeCondition).enabled }}
{{- $account := printf "%s-cluster" (include "nodemuster.name" .) }}
{{- $name := print (include "nodemuster.name" .) "-node-condition" (include "nodemuster.scope" .) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "nodemuster.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "nodemuster.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ toYaml .Release.Namespace }}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
---
# That role reaches all of a Node's status, and its labels and annotations too. RBAC cannot narrow it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "nodemuster.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes/status], operations: [UPDATE]}
  matchConditions:
    - name: only-this-account
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
  variables:
    # Each rule compares both ways, so that neither an added field nor a removed one gets through.
    - name: pairs
      expression: '[[dyn(object), dyn(oldObject)], [dyn(oldObject), dyn(object)]]'
  validations:
    - message: nodemuster may change only the condition PlatformDaemonsReady, and no metadata
      expression: >-
        variables.pairs.all(p, p[0].metadata.all(field, field in ['managedFields', 'resourceVersion']
        || field in p[1].metadata && p[0].metadata[field] == p[1].metadata[field]))
    - message: nodemuster may change only the condition PlatformDaemonsReady, and no other status
      expression: >-
        variables.pairs.all(p, p[0].status.all(field, field == 'conditions'
        || field in p[1].status && p[0].status[field] == p[1].status[field]))
    - message: nodemuster may change only the condition PlatformDaemonsReady, and no other
      expression: >-
        object.status.?conditions.orValue([]).filter(c, c.type != 'PlatformDaemonsReady')
        == oldObject.status.?conditions.orValue([]).filter(c, c.type != 'PlatformDaemonsReady')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "nodemuster.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
