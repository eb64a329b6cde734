"""Changes for console."""

from dataflow.store.migrations import apply_sql_beside

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    apply_sql_beside(__file__)
