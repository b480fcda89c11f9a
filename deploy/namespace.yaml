apiVersion: v1
kind: Namespace
metadata:
  name: nodemuster
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # Without this, OpenShift's default node selector would keep the agent off infra nodes.
    openshift.io/node-selector: ""
