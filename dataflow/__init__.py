"""Exact per-agent commission counters: Kafka in, PostgreSQL out."""
