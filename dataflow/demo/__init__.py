"""Local Kafka and PostgreSQL, and sample traffic, for the demo, tests and benchmarks."""
