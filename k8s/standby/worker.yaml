apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent-performance-worker
spec:
  # Whichever takes the lease first writes.
  replicas: 2
  template:
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: agent-performance
                  app.kubernetes.io/component: worker
      containers:
        - name: main
          # Not /readyz: an update waits for each new pod, and a standby is never ready.
          readinessProbe:
            httpGet: {path: /healthz}
