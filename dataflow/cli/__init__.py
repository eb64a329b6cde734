"""The `agent-performance` command."""
