# Each night, recompute the rows from the ledger. The Job fails if any differs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - cron-job.yaml
