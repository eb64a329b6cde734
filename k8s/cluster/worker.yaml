apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent-performance-worker
spec:
  replicas: 3
  template:
    spec:
      containers:
        - name: main
          command: [/bin/sh, /etc/cluster/join.sh, python, -m, bytewax.run, dataflow.flow]
          env:
            # The same as replicas.
            - name: PROCESSES
              value: "3"
            - name: PEER_HOST
              value: agent-performance-worker-%d.agent-performance-worker
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: REVISION
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['controller-revision-hash']"}
          # Not /readyz: an update waits for each new pod, which in turn waits for its new peers.
          readinessProbe:
            httpGet: {path: /healthz}
          volumeMounts:
            - {name: join, mountPath: /etc/cluster, readOnly: true}
      volumes:
        - name: join
          configMap: {name: agent-performance-join}
