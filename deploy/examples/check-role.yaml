# What a person or a CI job needs for `nodemuster check` and the other one-shot commands.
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
  # Optional: without one of these, a note names the checks that are left out.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list]
  - apiGroups: [machine.openshift.io]
    resources: [machinesets]
    verbs: [list]
  # For causes and advice.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
