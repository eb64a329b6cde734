"""Changes for periods."""

from dataflow.store.migrations import apply_sql_beside

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    apply_sql_beside(__file__)
