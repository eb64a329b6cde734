apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - worker.yaml
  - corrector.yaml
  - console.yaml
  - network-policy.yaml
patches:
  - path: resources.yaml
  - path: pod.yaml
    target:
      kind: StatefulSet|Deployment
labels:
  - pairs:
      app.kubernetes.io/name: agent-performance
    includeSelectors: true
# Settings that aren't secret, for all three. A change to them replaces the pods.
configMapGenerator:
  - name: agent-performance
    literals:
      - REWARDS_LOG_LEVEL=info
