# Written by scripts/manifests from the chart's templates/agent-rbac.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodemuster-agent
  namespace: nodemuster
  labels:
    app.kubernetes.io/name: nodemuster
    app.kubernetes.io/instance: nodemuster
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodemuster-agent
  labels:
    app.kubernetes.io/name: nodemuster
    app.kubernetes.io/instance: nodemuster
rules:
  # An agent asks only for its own node and that node's pods; RBAC cannot say so.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  # A namespace's node selector can keep a daemon off a node.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # No watch: it would send every status write to every node.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list]
  # A revision's metadata tells when to read a DaemonSet again.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodemuster-agent
  labels:
    app.kubernetes.io/name: nodemuster
    app.kubernetes.io/instance: nodemuster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodemuster-agent}
subjects:
  - {kind: ServiceAccount, name: nodemuster-agent, namespace: nodemuster}
---
# Events about a Node live in the namespace `default`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodemuster-agent
  namespace: default
  labels:
    app.kubernetes.io/name: nodemuster
    app.kubernetes.io/instance: nodemuster
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodemuster-agent
  namespace: default
  labels:
    app.kubernetes.io/name: nodemuster
    app.kubernetes.io/instance: nodemuster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodemuster-agent}
subjects:
  - {kind: ServiceAccount, name: nodemuster-agent, namespace: nodemuster}
