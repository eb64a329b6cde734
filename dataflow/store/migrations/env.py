"""Alembic's entry point. It only prints SQL, which `schema.py` runs or shows."""

from alembic import context

context.configure(
    dialect_name="postgresql",
    dialect_opts={"paramstyle": "named"},
    version_table="agent_performance_migrations",
    version_table_schema="rewards",
)
context.run_migrations()
