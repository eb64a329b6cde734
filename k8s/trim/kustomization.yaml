# Each night, delete the dead letters that are older than 90 days and whose cases are settled.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - cron-job.yaml
