apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: agent-performance-worker
  labels:
    app.kubernetes.io/name: agent-performance
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: agent-performance
      app.kubernetes.io/component: worker
