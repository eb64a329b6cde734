apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-performance-console
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: console
  template:
    metadata:
      labels:
        app.kubernetes.io/component: console
    spec:
      containers:
        - name: main
          command: [agent-performance, console]
          args: [--host, 0.0.0.0, --port, "8080"]
          env:
            - name: REWARDS_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: agent-performance, key: console-database-url}
            - name: REWARDS_CONSOLE_TOKENS
              value: /etc/agent-performance/tokens
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
      volumes:
        - name: secrets
          secret:
            secretName: agent-performance
            items:
              - {key: console-kafka.properties, path: kafka.properties}
              - {key: console-tokens, path: tokens}
---
apiVersion: v1
kind: Service
metadata:
  name: agent-performance-console
spec:
  selector:
    app.kubernetes.io/component: console
  ports:
    - {name: http, port: 8080, targetPort: http}
