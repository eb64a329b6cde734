# For the Prometheus Operator, and a Grafana whose sidecar loads labelled ConfigMaps.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - pod-monitor.yaml
  - rules.yaml
configMapGenerator:
  - name: agent-performance-dashboard
    files: [agent-performance.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
