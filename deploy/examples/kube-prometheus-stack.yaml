# Values for a cluster that runs kube-prometheus-stack as it comes:
#
#   helm upgrade --install nodemuster deploy/helm/nodemuster --namespace nodemuster --create-namespace \
#     --values deploy/examples/kube-prometheus-stack.yaml
#
# The stack's Prometheus takes only objects whose `release` label is the stack's release name.
podMonitor:
  enabled: true
  labels: {release: kube-prometheus-stack}

prometheusRule:
  enabled: true
  labels: {release: kube-prometheus-stack}
  # Its Alertmanager routes on these severities, and groups by namespace.
  severities: {page: critical, ticket: warning}
  namespaceLabel: true
  # To make the alerts' links open from a pager or a chat:
  # dashboardUrl: https://grafana.example.com

dashboards:
  enabled: true
