"""Changes for undo."""

from dataflow.store.migrations import apply_sql_beside

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    apply_sql_beside(__file__)
