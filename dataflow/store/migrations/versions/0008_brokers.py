"""Changes for brokers."""

from dataflow.store.migrations import apply_sql_beside

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    apply_sql_beside(__file__)
