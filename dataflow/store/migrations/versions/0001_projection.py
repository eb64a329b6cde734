"""The counters, the ledger, positions and runs."""

from dataflow.store.migrations import apply_sql_beside

revision = "0001"
down_revision = None


def upgrade() -> None:
    apply_sql_beside(__file__)
