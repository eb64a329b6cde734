"""Every workaround for Bytewax 0.21, and every use of its private names."""
