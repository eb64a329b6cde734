# What the three pods share. It meets the restricted Pod Security level.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: each
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # REWARDS_STOP_SECONDS (25) for the final snapshot, 10 for the last traces, and some to spare.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: main
          image: agent-performance
          envFrom:
            - configMapRef: {name: agent-performance}
          env:
            - name: REWARDS_KAFKA_BROKERS
              valueFrom:
                secretKeyRef: {name: agent-performance, key: kafka-brokers}
            - name: REWARDS_KAFKA_CONFIG
              value: /etc/agent-performance/kafka.properties
          # Patient: the port closes for a moment when a process restarts in place.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            periodSeconds: 15
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/agent-performance, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {}
