# For a Prometheus that runs in the cluster without the operator. It needs list and watch on pods.
scrape_configs:
  - job_name: nodemuster
    scrape_interval: 30s
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - role: pod
            label: app.kubernetes.io/name=nodemuster
    # Add no `node` label here: `nodemuster cluster` runs on one node and reports on the others.
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_phase]
        regex: Running
        action: keep
      - source_labels: [__meta_kubernetes_namespace]
        target_label: namespace
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: pod
