apiVersion: batch/v1
kind: CronJob
metadata:
  name: agent-performance-trim
  labels: &labels
    app.kubernetes.io/name: agent-performance
    app.kubernetes.io/component: trim
spec:
  schedule: "17 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 7200
      template:
        metadata:
          labels: *labels
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: main
              image: agent-performance
              command: [agent-performance, dlq, trim, --older-than, $(OLDER_THAN), --yes]
              envFrom:
                - configMapRef: {name: agent-performance}
              env:
                - name: OLDER_THAN
                  value: 90d
                - name: REWARDS_KAFKA_BROKERS
                  valueFrom:
                    secretKeyRef: {name: agent-performance, key: kafka-brokers}
                - name: REWARDS_KAFKA_CONFIG
                  value: /etc/agent-performance/kafka.properties
                - name: REWARDS_DATABASE_URL
                  valueFrom:
                    secretKeyRef: {name: agent-performance, key: reader-database-url}
              resources:
                requests: {cpu: 100m, memory: 192Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: secrets, mountPath: /etc/agent-performance, readOnly: true}
          volumes:
            - name: secrets
              secret:
                secretName: agent-performance
                items:
                  - {key: trim-kafka.properties, path: kafka.properties}
