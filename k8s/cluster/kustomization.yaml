# The worker as a cluster of three processes: see docs/runbooks/operations.md#scale.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - path: worker.yaml
configMapGenerator:
  - name: agent-performance-join
    files: [join.sh]
