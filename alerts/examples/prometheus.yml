# Made by `make alerts` from roles/nodevitals_monitoring/templates.
rule_files:
- ../*.yml
scrape_configs:
- job_name: "nodevitals-pods"
  scrape_interval: 30s
  # namespace, pod and container name the workload, and the controller's node the one that it speaks of.
  honor_labels: true
  kubernetes_sd_configs:
  - role: pod
    kubeconfig_file: "/etc/prometheus/nodevitals.kubeconfig"
    namespaces:
      names: ["nodevitals"]
    selectors:
    - role: pod
      label: app.kubernetes.io/name=nodevitals
  relabel_configs:
  - source_labels: [__meta_kubernetes_pod_container_port_name]
    regex: metrics
    action: keep
  - source_labels: [__meta_kubernetes_pod_phase]
    regex: Succeeded|Failed
    action: drop
  - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
    target_label: job
    replacement: nodevitals-$1
    action: replace
  - source_labels: [__meta_kubernetes_pod_name]
    target_label: instance
    action: replace
  # Agents only: the rules take a target without a node for a controller.
  - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component, __meta_kubernetes_pod_node_name]
    regex: .*agent;(.+)
    target_label: node
    action: replace
- job_name: "nodevitals-hosts"
  scrape_interval: 30s
  honor_labels: true
  static_configs:
  - targets: ["192.0.2.11:9847"]
    labels: {"job": "nodevitals-agent", "node": "n1"}
