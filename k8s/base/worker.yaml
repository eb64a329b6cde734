apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent-performance-worker
spec:
  replicas: 1
  # These two can't be changed later, so they are already what a cluster needs.
  serviceName: agent-performance-worker
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
    spec:
      containers:
        - name: main
          command: [python, -m, bytewax.run, dataflow.flow]
          args: [-r, /var/lib/agent-performance/recovery, -s, "10", -b, "0"]
          env:
            - name: REWARDS_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: agent-performance, key: worker-database-url}
            - name: REWARDS_METRICS_ADDRESS
              value: 0.0.0.0:9464
          ports:
            - {name: http, containerPort: 9464}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
            periodSeconds: 5
          volumeMounts:
            - {name: recovery, mountPath: /var/lib/agent-performance}
      volumes:
        - name: secrets
          secret:
            secretName: agent-performance
            items:
              - {key: worker-kafka.properties, path: kafka.properties}
  volumeClaimTemplates:
    - metadata:
        name: recovery
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: agent-performance-worker
spec:
  clusterIP: None
  # The processes of a cluster have to find each other before they can do anything.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/component: worker
  ports:
    - {name: http, port: 9464, targetPort: http}
