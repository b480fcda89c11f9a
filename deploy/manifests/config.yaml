# Written by scripts/manifests from the chart's templates/config.yaml.
# Running pods read this again when it changes, so nothing restarts them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: nodemuster
  namespace: nodemuster
  labels:
    app.kubernetes.io/name: nodemuster
    app.kubernetes.io/instance: nodemuster
data:
  config.yaml: '{}'
