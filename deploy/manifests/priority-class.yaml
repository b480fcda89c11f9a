# Written by scripts/manifests from the chart's templates/priority-class.yaml.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: nodemuster
  labels:
    app.kubernetes.io/name: nodemuster
    app.kubernetes.io/instance: nodemuster
description: No workload can preempt nodemuster, and nodemuster preempts none.
# The highest value that Kubernetes does not keep for itself.
value: 1000000000
preemptionPolicy: Never
