"""Changes for formats."""

from dataflow.store.migrations import apply_sql_beside

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    apply_sql_beside(__file__)
