apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-performance-corrector
spec:
  replicas: 1
  # A new one isn't ready before the worker has migrated, and the old one shouldn't outlast that.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/component: corrector
  template:
    metadata:
      labels:
        app.kubernetes.io/component: corrector
    spec:
      containers:
        - name: main
          command: [python, -m, bytewax.run, dataflow.correction.flow]
          env:
            - name: REWARDS_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: agent-performance, key: corrector-database-url}
            - name: REWARDS_METRICS_ADDRESS
              value: 0.0.0.0:9465
          ports:
            - {name: http, containerPort: 9465}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
      volumes:
        - name: secrets
          secret:
            secretName: agent-performance
            items:
              - {key: corrector-kafka.properties, path: kafka.properties}
