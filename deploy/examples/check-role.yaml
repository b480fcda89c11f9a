# What a person or a CI job needs for `nodemuster check`, `explain`, `what-if` and `baseline`.
#
#   kubectl apply -f deploy/examples/check-role.yaml
#   kubectl create clusterrolebinding nodemuster-check --clusterrole nodemuster-check --group GROUP
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodemuster-check
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [controllerrevisions, daemonsets]
    verbs: [list]
  # Without the rest, the verdicts are the same and the advice is shorter.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
