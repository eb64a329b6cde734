apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: agent-performance
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: agent-performance
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [worker, corrector]}
  podMetricsEndpoints:
    - port: http
      interval: 15s
