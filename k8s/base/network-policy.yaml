# The processes of a cluster exchange pickles without authentication, so whoever reaches their
# port can run code in them. Others may reach only metrics and health.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agent-performance-worker
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: worker
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/component: worker
    - ports:
        - port: 9464
