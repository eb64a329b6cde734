# Requests and limits. There are no CPU limits: a process can't use much more than one core, and
# throttling would only slow a rebuild.

# The first load needs the most memory, because it holds every accrual until the ledger has its
# indexes: 1.3 GB for 10M events. After that the worker takes about 200 MB, however large the
# ledger grows.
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
