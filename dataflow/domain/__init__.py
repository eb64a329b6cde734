"""The event contract and the counter rules. Pure: no Bytewax, Kafka or PostgreSQL."""
