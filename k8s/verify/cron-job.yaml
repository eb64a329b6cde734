apiVersion: batch/v1
kind: CronJob
metadata:
  name: agent-performance-verify
  labels: &labels
    app.kubernetes.io/name: agent-performance
    app.kubernetes.io/component: verify
spec:
  schedule: "17 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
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
              # Its report holds amounts, which must stay out of the pod's log.
              command: [/bin/sh, -c, exec agent-performance verify > /dev/null]
              env:
                - name: REWARDS_DATABASE_URL
                  valueFrom:
                    secretKeyRef: {name: agent-performance, key: reader-database-url}
              resources:
                requests: {cpu: 500m, memory: 192Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
