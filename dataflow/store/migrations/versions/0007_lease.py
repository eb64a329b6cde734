"""The writer's lease."""

from dataflow.store.migrations import apply_sql_beside

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    apply_sql_beside(__file__)
