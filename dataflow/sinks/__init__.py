"""Where results go: PostgreSQL, and the DLQ."""
