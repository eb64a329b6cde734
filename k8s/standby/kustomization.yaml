# The worker, and a standby on another node: see docs/runbooks/operations.md#add-a-standby.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - disruption-budget.yaml
patches:
  - path: worker.yaml
