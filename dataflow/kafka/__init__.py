"""Kafka clients, and what we ask of the cluster besides messages."""
