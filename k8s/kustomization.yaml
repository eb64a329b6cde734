# One worker, the corrector and the console. docs/deploy.md shows how to build on it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
