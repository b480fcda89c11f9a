# The chart's default install, for `kubectl apply -k deploy`.
# scripts/manifests renders manifests/ from the chart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - manifests/priority-class.yaml
  - manifests/config.yaml
  - manifests/agent-rbac.yaml
  - manifests/agent.yaml
  - manifests/cluster-rbac.yaml
  - manifests/cluster.yaml
