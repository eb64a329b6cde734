# Requests and limits. There are no CPU limits: a process can't use much more than one core, and
# throttling would only slow a rebuild.

# The worker's memory grows with the ledger: about 330 MB at 1M events, and 1.1 GB at 10M.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent-performance-worker
spec:
  template:
    spec:
      containers:
        - name: main
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 2Gi}
---
# Idle, with its model loaded, the corrector takes 195 MB.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-performance-corrector
spec:
  template:
    spec:
      containers:
        - name: main
          resources:
            requests: {cpu: 100m, memory: 384Mi}
            limits: {memory: 1Gi}
---
# Idle, the console takes 93 MB.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-performance-console
spec:
  template:
    spec:
      containers:
        - name: main
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {memory: 512Mi}
