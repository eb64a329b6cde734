"""Totals, the lease, checked positions, entries, and what the corrector and console keep."""

from dataflow.store.migrations import apply_sql_beside

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    apply_sql_beside(__file__)
